package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.LinkConnection;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** A server that is slow or stopped is told from a link that is dead. */
class SlowServerTest {
    private static final String SLOW_SCRIPT = "local t = redis.call('TIME') repeat local n = redis.call('TIME')"
            + " until (n[1] - t[1]) * 1000000 + n[2] - t[2] > 1500000";

    @Test
    void idleClientsKeepTheirStateThroughAScriptThatOutlastsTheTimeout() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "timeout=400ms", "workers=1")) {
            RespClient subscriber = rig.connect("SUBSCRIBE news");
            RespClient cacher = rig.connect("HELLO 3", "CLIENT TRACKING on", "GET cached");
            RespClient sender = rig.connect("PING");
            sender.send("EVAL", SLOW_SCRIPT, 0).expectClosed();

            rig.admin().pipeline("PUBLISH news first", "SET cached 1");

            assertThat(subscriber.read().texts()).containsExactly("message", "news", "first");
            assertThat(cacher.read().get(1).texts()).containsExactly("cached");
        }
    }

    @Test
    void aDeadPubSubLinkIsFoundWhileTheOthersAnswer() {
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port());
                Front front = Front.start(link.url(), "timeout=400ms")) {
            RespClient subscriber = front.connect("SUBSCRIBE news");
            String listed = redis.admin().ok("CLIENT", "LIST", "TYPE", "pubsub").text();
            link.connections().stream()
                    .filter(each -> listed.contains(" addr=127.0.0.1:" + each.sourcePort() + " "))
                    .forEach(LinkConnection::silence);

            front.connect().send("SUBSCRIBE", "other");

            subscriber.expectClosed();
            eventually(() -> assertThat(link.connections()).noneMatch(LinkConnection::isSilenced));
        }
    }

    @Test
    void aDeadLinkWithAPopIsGivenUpOnceRedisSaysThatItHasNothingOfIt() {
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port());
                Front front = Front.start(link.url(), "timeout=400ms", "workers=1", "budget=4")) {
            redis.admin().ok("RPUSH", "jobs", "job");
            RespClient consumer = front.connect("PING");
            String listed = redis.admin().ok("CLIENT", "LIST").text();
            link.connections().stream()
                    .filter(each -> listed.matches(
                            "(?s).* addr=127.0.0.1:" + each.sourcePort() + " [^\\n]*name=respool-data.*"))
                    .forEach(LinkConnection::silence);

            consumer.send("BLPOP", "jobs", 0).expectClosed();

            front.awaitService("SET", "up", 1);
            assertThat(redis.admin().ok("LLEN", "jobs").integer()).isEqualTo(1);
            assertThat(link.connections()).noneMatch(LinkConnection::isSilenced);
        }
    }

    @Test
    void aWaitTimeoutOfZeroFailsAtOnceInAnOutageButNotBehindASlowCommand() {
        try (RedisServer redis = RedisServer.startLocal();
                Front front = Front.start(redis.url(), "timeout=60s", "wait-timeout=0s")) {
            RespClient slow = front.connect("PING");
            RespClient client = front.connect("PING");
            redis.freeze();
            slow.send("GET", "k");
            Pause.millis(200);
            assertThat(client.send("INCR", "n").hasInput(Duration.ofMillis(200)))
                    .isFalse();
            redis.thaw();
            assertThat(client.read().integer()).isEqualTo(1);
            front.connect("SUBSCRIBE opens-a-connection");

            redis.kill();
            front.awaitUnready();
            Pause.millis(100);

            assertThat(client.call("INCR", "n").text()).contains("wait-timeout", "command not sent");
            assertThat(front.connect().call("SUBSCRIBE", "c").text()).contains("command not sent");
            redis.restart();
        }
    }

    @Test
    void aWaitTimeoutMayOutlastTheTimeout() {
        try (RedisServer redis = RedisServer.startLocal();
                Front front = Front.start(redis.url(), "timeout=200ms", "wait-timeout=60s")) {
            RespClient client = front.connect("PING");
            redis.kill();
            front.awaitUnready();

            assertThat(client.send("INCR", "n").hasInput(Duration.ofMillis(800)))
                    .isFalse();
            redis.restart();

            assertThat(client.read().integer()).isEqualTo(1);
        }
    }
}
