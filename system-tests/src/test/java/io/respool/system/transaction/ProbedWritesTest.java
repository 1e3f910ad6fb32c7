package io.respool.system.transaction;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Hosted;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Imitation;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A client's write that the proxy queues only to see whether Redis takes it must never run. */
class ProbedWritesTest {
    /** @param deniedAtFirst whether the MULTI that the proxy tries at its start is refused, so that it learns nothing then */
    private static Hosted keepingAbortedQueues(boolean deniedAtFirst) {
        RedisServer redis = RedisServer.start();
        redis.admin().ok(Twins.words("ACL SETUSER some on >pw ~a:* +@all"));
        AtomicBoolean denying = new AtomicBoolean(deniedAtFirst);
        Quirk denial = Quirk.refusing(Quirk.named("multi", 1, 1).and(command -> denying.get()), "NOPERM no multi");
        Hosted hosted = Hosted.start(
                redis,
                same -> Imitation.before(same, denial, Quirk.keepingAbortedQueue(), Quirk.without("acl|dryrun")),
                "");
        denying.set(false);
        return hosted;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void onAServerThatKeepsAnAbortedQueueEachWriteRunsAsOftenAsItWasCommitted(boolean deniedAtFirst) {
        try (Hosted hosted = keepingAbortedQueues(deniedAtFirst)) {
            RespClient client = hosted.connect("AUTH some pw", "CONFIG SET maxmemory 0");

            client.pipeline("MULTI", "INCRBY a:n 100");
            client.ok("DISCARD");
            client.pipeline("MULTI", "INCR a:n");
            assertThat(client.ok("EXEC").texts()).containsExactly("1");
            client.pipeline("MULTI", "INCR forbidden");
            assertThat(client.call("EXEC").text()).startsWith("EXECABORT");
            hosted.connect("AUTH some pw", "MULTI", "INCR a:other", "EXEC");

            assertThat(hosted.admin().ok("GET", "a:n").text()).isEqualTo("1");
        }
    }

    @Test
    void suchAServerIsNotTrustedToReportChanges() {
        try (Hosted hosted = keepingAbortedQueues(false)) {
            assertThat(hosted.connect("HELLO 3")
                            .call("CLIENT", "TRACKING", "on")
                            .isError())
                    .isTrue();
        }
    }

    @Test
    void onRedisAUserNeedsNoDiscardEvenIfTheProxysOwnHasNoMulti() {
        RedisServer redis = RedisServer.start();
        redis.admin().ok(Twins.words("ACL SETUSER own on >pw ~* &* +@all -multi -acl"));
        redis.admin().ok(Twins.words("ACL SETUSER some on >pw ~a:* +@all -discard"));
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("own", "pw"))) {
            RespClient client = rig.connect("AUTH some pw", "MULTI", "INCR a:n");

            assertThat(client.ok("EXEC").texts()).containsExactly("1");
        }
    }
}
