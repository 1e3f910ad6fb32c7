package io.respool.upstream;

import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class HangupsTest {
    private final Hangups hangups = new Hangups();

    @Test
    void twoLinksClosedAfterTheSameSilenceShowAnIdleTimeout() {
        hangups.closedIdle(MILLISECONDS.toNanos(5_400), SECONDS.toNanos(10));
        assertThat(hangups.idleSeconds(SECONDS.toNanos(11))).isEmpty();
        hangups.closedIdle(MILLISECONDS.toNanos(5_900), SECONDS.toNanos(16));
        assertThat(hangups.idleSeconds(SECONDS.toNanos(17))).hasValue(4);
        assertThat(hangups.idleSeconds(HOURS.toNanos(1))).isEmpty();
    }

    @Test
    void aRestartThatClosesEveryLinkAtOnceShowsNone() {
        for (int link = 0; link < 8; link++) {
            hangups.closedIdle(SECONDS.toNanos(5), SECONDS.toNanos(10) + link);
        }
        hangups.closedIdle(SECONDS.toNanos(40), SECONDS.toNanos(100));
        assertThat(hangups.idleSeconds(SECONDS.toNanos(101))).isEmpty();
    }

    @Test
    void aLimitOnRequestsOnlyFallsAndNeverUnderTheLeastThatRedisAllows() {
        hangups.closedOver(16 << 20, 0);
        hangups.closedOver(32 << 20, 1);
        assertThat(hangups.requestBytes(2)).hasValue(15 << 20);
        hangups.closedOver((1 << 20) + 1, 3);
        assertThat(hangups.requestBytes(4)).hasValue(1 << 20);
        assertThat(hangups.requestBytes(HOURS.toNanos(1))).isEmpty();
    }
}
