package io.respool.node;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.connection.Budget;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class NodeTest {
    private final Unconnected pool = new Unconnected(Settings.defaults());

    @Test
    void holdsWritesUntilEveryHoldHasEnded() {
        AtomicInteger held = new AtomicInteger();
        Runnable one = pool.node.holdWrites(held::incrementAndGet);
        pool.node.holdWrites(held::incrementAndGet);
        one.run();
        pool.manual.run();
        assertThat(held).hasValue(2);
        assertThat(pool.nodes.hasWritePause()).isTrue();

        pool.manual.advance(Duration.ofMillis(2001));
        assertThat(pool.nodes.hasWritePause()).isFalse();
    }

    @Test
    void lendsOnlyThePlacesThatAreNotReserved() {
        pool.node.open();
        pool.manual.run();
        assertThat(Stream.generate(() -> pool.node.borrow(Budget.Use.SPARE, lost -> {}))
                        .limit(10)
                        .filter(Objects::nonNull))
                .hasSize(4);
    }
}
