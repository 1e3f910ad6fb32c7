package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

class PausedScriptsTest {
    private static final String READ = "#!lua flags=allow-stale,no-writes\nreturn 7";
    private static final String LIBRARY = """
            #!lua name=lib
            redis.register_function{function_name='reads', callback=function() return 7 end, flags={'no-writes'}}
            redis.register_function('writes', function() return 8 end)""";

    @Test
    void thoseThatCannotWriteRunWhileWritesArePausedAndTheOthersWait() {
        try (Rig rig = Rig.start()) {
            assumeTrue(rig.redis().isAtLeast(7, 0), "script flags");
            RespClient proxied = rig.connect();
            proxied.ok("FUNCTION", "LOAD", LIBRARY);
            String digest = proxied.ok("SCRIPT", "LOAD", READ + " -- loaded").text();
            proxied.ok("CLIENT", "PAUSE", 60_000, "WRITE");
            List<RespClient> writers = List.of(
                    rig.connect().send("EVAL", "#!lua\nreturn 8 -- flags=no-writes\n", 0),
                    rig.connect().send("FCALL", "writes", 0));

            for (RespClient client : List.of(rig.admin(), proxied)) {
                assertThat(List.of(
                                client.ok("EVAL_RO", "return 7", 0),
                                client.ok("EVAL", READ, 0),
                                client.ok("EVALSHA", digest, 0),
                                client.ok("FCALL", "reads", 0)))
                        .allMatch(reply -> reply.integer() == 7);
                assertThat(client.call("SET", "k").text()).startsWith("ERR wrong number of arguments");
                client.ok("MULTI");
                client.ok("EVAL", READ, 0);
                assertThat(client.ok("EXEC").raw()).isEqualTo("*1\r\n:7\r\n");
            }
            assertThat(writers).noneMatch(writer -> writer.hasInput(Duration.ofMillis(50)));
            proxied.ok("CLIENT", "UNPAUSE");
            assertThat(writers).allMatch(writer -> writer.read().integer() == 8);
        }
    }
}
