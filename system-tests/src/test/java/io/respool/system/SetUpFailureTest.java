package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a client has pipelined never runs outside its transaction, in the wrong database or as the wrong user. */
class SetUpFailureTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "MULTI;INCR n;EXEC",
                "WATCH n;MULTI;INCR n;EXEC",
                "SELECT 5;INCR n",
                "AUTH other p;INCR n",
                "UNSUBSCRIBE c;INCR n",
                "DISCARD;INCR n",
                "UNWATCH;INCR n",
                "CLIENT REPLY OFF;INCR n"
            })
    void theClientIsClosedWhenRedisCannotBeAsked(String pipeline) {
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port())) {
            redis.admin().pipeline("ACL SETUSER app on >p ~* +@all -flushall", "ACL SETUSER other on >p ~* +@all");
            try (Front front = Front.start(link.url(), "timeout=1s")) {
                RespClient client = front.connect("AUTH app p", "GET n");
                link.refuse();
                redis.admin().ok("CLIENT", "KILL", "ID", controlId(redis));

                String answer =
                        client.sendRaw(Twins.encode(pipeline.split(";", -1))).readUntilClosed();

                assertThat(answer).startsWith("-ERR respool: ").hasLineCount(1);
                link.restore();
                front.awaitService("GET", "n");
                assertThat(redis.calls("incr")).isZero();
            }
        }
    }

    private static String controlId(RedisServer redis) {
        return redis.admin()
                .ok("CLIENT", "LIST")
                .text()
                .lines()
                .filter(line -> line.contains("name=respool-control"))
                .map(line -> line.substring("id=".length(), line.indexOf(' ')))
                .findFirst()
                .orElseThrow();
    }
}
