package io.respool.transaction;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.embedded.EmbeddedChannel;
import io.respool.config.Settings;
import io.respool.feature.Peer;
import io.respool.node.Unconnected;
import io.respool.route.Router;
import io.respool.tracking.KeyTracker;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class WatchUnitTest {
    private final Unconnected pool =
            new Unconnected(Settings.defaults().with("max-watched-keys", "2").with("timeout", "200ms"));
    private final EmbeddedChannel channel = new EmbeddedChannel();
    private final Peer client = pool.connect(channel);
    private final Router router = pool.deployment.router();
    private final AtomicInteger watchedKeys = new AtomicInteger();
    private final Watch watch = new Watch(
            client,
            router,
            new LeaseHolders(
                    pool.manual.loop,
                    router.upstreams(),
                    new VirtualWatches(router, new KeyTracker(router)),
                    watchedKeys),
            new Watch.Patience());

    @Test
    void aRefusedWatchCannotCommit() {
        watch.add(List.of("a", "b", "c"));
        assertThat(pool.written(channel)).contains("max-watched-keys");
        assertThat(watch.isDirty()).isTrue();
    }

    @Test
    void oneThatGetsNoConnectionFailsAndHoldsNothingOnceEnded() {
        watch.add(List.of("a", "b"));
        pool.manual.advance(Duration.ofMillis(300));
        assertThat(pool.written(channel)).endsWith("command not sent\r\n");
        assertThat(watch.isDirty()).isTrue();
        assertThat(watchedKeys).hasValue(2);

        watch.end();
        assertThat(watchedKeys).hasValue(0);
        assertThat(client.account().held()).isZero();
    }
}
