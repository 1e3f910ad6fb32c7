package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RespClient;

/** One use of everything that depends on the proxy's own connections. */
public final class Features {
    private Features() {}

    public static void exercise(Rig rig, String login) {
        RespClient writer = rig.connect(login, "SELECT 1");

        RespClient watcher = rig.connect(login, "SELECT 1", "WATCH w");
        assertThat(watcher.pipeline("MULTI", "INCR w", "EXEC").get(2).texts()).containsExactly("1");
        watcher.ok("WATCH", "w");
        writer.ok("INCR", "w");
        assertThat(watcher.pipeline("MULTI", "INCR w", "EXEC").get(2).isNull()).isTrue();

        RespClient consumer = rig.connect(login, "SELECT 1").send("BLPOP", "q", 0);
        RespClient reader = rig.connect(login, "SELECT 1").send("XREAD", "BLOCK", 0, "STREAMS", "s", "$");
        rig.awaitBlocked(2);
        writer.pipeline("RPUSH q job", "XADD s 1-1 f v");
        assertThat(consumer.read().texts()).containsExactly("q", "job");
        assertThat(reader.read().raw()).contains("1-1");

        RespClient subscriber = rig.connect(login, "SUBSCRIBE news", "PSUBSCRIBE n*");
        assertThat(writer.ok("PUBLISH", "news", "hello").integer()).isEqualTo(2);
        assertThat(subscriber.read(2)).extracting(frame -> frame.get(0).text()).containsExactly("message", "pmessage");

        RespClient cache = rig.connect(login, "HELLO 3", "CLIENT TRACKING on", "GET cached");
        RespClient broadcast = rig.connect(login, "HELLO 3", "CLIENT TRACKING on BCAST PREFIX cached");
        writer.pipeline("SELECT 0", "SET cached v");
        assertThat(cache.read().get(1).texts()).containsExactly("cached");
        assertThat(broadcast.read().get(1).texts()).containsExactly("cached");

        assertThat(writer.ok("WAIT", 1, 10).integer()).isZero();
        assertThat(writer.ok("EVAL", "return 1", 0).integer()).isEqualTo(1);
    }
}
