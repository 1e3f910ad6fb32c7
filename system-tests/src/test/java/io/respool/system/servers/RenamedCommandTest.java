package io.respool.system.servers;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Hosted;
import io.respool.system.Rig;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A name that the table of commands lacks never reaches a shared connection, unless allow names it and it is harmless. */
class RenamedCommandTest {
    private static RedisServer renaming(String... pairs) {
        return RedisServer.start(Stream.of(pairs)
                .flatMap(pair -> Stream.of(("--rename-command " + pair).split(" ", -1)))
                .toArray(String[]::new));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aRenamedCommandIsUnknownAndDoesNotRun(boolean serverListsCommands) {
        RedisServer redis = renaming("SELECT OPS_SELECT", "MONITOR OPS_MONITOR");
        try (Hosted hosted = Hosted.with(redis, Quirk.without(serverListsCommands ? "none" : "command"))) {
            RespClient sender = hosted.connect();
            String unknown = redis.admin().call("NOSUCHNAME", 3).raw();
            assertThat(sender.call("OPS_SELECT", 3).raw()).isEqualTo(unknown.replace("NOSUCHNAME", "OPS_SELECT"));
            assertThat(sender.call("OPS_MONITOR").text()).startsWith("ERR unknown command");
            List<Reply> transaction = sender.pipeline("MULTI", "OPS_SELECT 3", "INCR n", "EXEC");
            assertThat(transaction.get(3).text()).startsWith("EXECABORT");

            hosted.connect("SET k v");
            assertThat(redis.admin().ok("GET", "k").text()).isEqualTo("v");
            assertThat(redis.calls("select") + redis.calls("monitor") + redis.calls("incr"))
                    .isZero();
        }
    }

    @Test
    void allowLetsARenamedCommandThroughUnlessItChangesTheConnection() {
        RedisServer redis = renaming("SELECT OPS_SELECT", "MONITOR OPS_MONITOR", "FLUSHDB OPS_FLUSHDB");
        try (Rig rig = Rig.before(redis, "allow=ops_select,ops_monitor,ops_flushdb")) {
            RespClient client = rig.connect("SET k v");
            assertThat(client.call("OPS_SELECT", 3).text()).contains("take over a shared connection");
            assertThat(client.call("OPS_MONITOR").text()).contains("take over a shared connection");
            client.ok("OPS_FLUSHDB");
            assertThat(client.ok("DBSIZE").integer()).isZero();
            rig.reload("allow=debug");
            eventually(() -> assertThat(client.call("OPS_FLUSHDB").isError()).isTrue());
        }
    }

    @Test
    void aClientSubcommandThatTheServerDoesNotListIsNotSent() {
        AtomicBoolean sent = new AtomicBoolean();
        Quirk takesIt = Quirk.rewriting(command -> command.contains("MAINT_NOTIFICATIONS"), command -> {
            sent.set(true);
            return RespClient.encode("PING");
        });
        try (Hosted hosted = Hosted.with(RedisServer.start(), takesIt)) {
            Object[] command = {"CLIENT", "MAINT_NOTIFICATIONS", "ON"};
            assertThat(hosted.connect().call(command)).isEqualTo(hosted.admin().call(command));
            assertThat(sent).isFalse();
        }
    }

    @Test
    void aCommandOfAModuleThatIsLoadedLaterBecomesKnown() {
        AtomicBoolean loaded = new AtomicBoolean();
        Quirk hidden = Quirk.without("strlen");
        Quirk module = new Quirk() {
            @Override
            public String reply(Reply frame) {
                String modules = "$7\r\nmodules\r\n";
                if (!loaded.get()) {
                    return hidden.reply(frame);
                }
                int at = frame.raw().lastIndexOf(modules);
                return at < 0 || frame.type() != '%' ? null : frame.raw().substring(0, at) + modules + "*1\r\n+new\r\n";
            }
        };
        try (Hosted hosted = Hosted.with(RedisServer.start(), module)) {
            RespClient client = hosted.connect("SET k value");
            assertThat(client.call("STRLEN", "k").text()).startsWith("ERR unknown command");
            loaded.set(true);
            eventually(() -> assertThat(client.call("STRLEN", "k").raw()).isEqualTo(":5\r\n"));
        }
    }
}
