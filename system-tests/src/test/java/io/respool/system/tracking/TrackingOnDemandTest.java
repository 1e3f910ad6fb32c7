package io.respool.system.tracking;

import static io.respool.system.Rig.eventually;
import static io.respool.system.transaction.WatchTest.commit;
import static io.respool.system.transaction.WatchTest.takeTheLink;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Redis deletes migrated slots on its main thread while any client has tracking on, so the proxy has it on only at need. */
class TrackingOnDemandTest {
    @AutoClose
    private final Rig rig = Rig.start("workers=1", "budget=4");

    private void awaitTrackingConnections(long count) {
        eventually(() -> assertThat(rig.redis().stat("tracking_clients")).isEqualTo(count));
    }

    @Test
    void plainCommandsAndARealWatchNeedNone() {
        assertThat(commit(rig.connect("SET k v", "GET k", "WATCH k")).texts()).containsExactly("1");
        assertThat(rig.redis().stat("tracking_clients")).isZero();
    }

    @Test
    void itEndsAfterTheLastWaiterAndComesBackForTheNext() {
        RespClient consumer = rig.connect();
        for (int round = 0; round < 2; round++) {
            awaitTrackingConnections(0);
            consumer.send("BLPOP", "jobs", 0);
            awaitTrackingConnections(1);
            rig.admin().ok("RPUSH", "jobs", "job");
            assertThat(consumer.read().texts()).containsExactly("jobs", "job");
        }
    }

    @Test
    void itLastsAsLongAsAVirtualWatch() {
        RespClient changed = rig.connect("WATCH changed");
        RespClient unchanged = rig.connect("WATCH unchanged");
        takeTheLink(rig);
        RespClient caching = rig.connect("HELLO 3", "CLIENT TRACKING on", "EVAL return(1) 1 k");
        awaitTrackingConnections(2);
        caching.close();
        awaitTrackingConnections(1);
        rig.admin().pipeline("SET changed v", "DEL changed");
        assertThat(commit(changed).isNull()).isTrue();
        assertThat(commit(unchanged).texts()).containsExactly("1");
        awaitTrackingConnections(0);
    }

    @Test
    void aClientThatHasReadNothingIsStillToldOfAFlush() {
        RespClient client = rig.connect("HELLO 3", "CLIENT TRACKING on BCAST");
        RespClient direct = rig.direct("HELLO 3", "CLIENT TRACKING on BCAST");
        rig.admin().ok("FLUSHALL");
        assertThat(client.read()).isEqualTo(direct.read());
    }
}
