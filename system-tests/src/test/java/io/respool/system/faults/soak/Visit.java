package io.respool.system.faults.soak;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;

/** What a short-lived client does. Each visit has a name of its own, so that any table that forgets nothing grows. */
enum Visit {
    PIPELINE,
    LARGE_VALUE,
    CHECK_AND_SET,
    ABANDONED_TRANSACTION,
    SERVED_WAIT,
    ABANDONED_WAIT,
    SUBSCRIPTION,
    TRACKING,
    SCRIPT,
    UNFINISHED_COMMAND,
    BAD_INPUT;

    /** Leaves the client in whatever state the visit ends in, and no key behind. */
    void pay(RespClient client, RespClient helper, String name) {
        client.ok("CLIENT", "SETNAME", name);
        switch (this) {
            case PIPELINE -> {
                client.ok("SELECT", Math.floorMod(name.hashCode(), 16));
                List<Reply> replies = client.sendRaw(
                                RespClient.encode("INCR", name).repeat(50))
                        .read(50);
                assertThat(replies.get(49).integer()).isEqualTo(50);
                client.ok("DEL", name);
            }
            case LARGE_VALUE -> {
                String value = name.repeat(1 << Math.floorMod(name.hashCode(), 15));
                client.ok("SET", name, value);
                assertThat(client.ok("GETDEL", name).text().equals(value)).isTrue();
            }
            case CHECK_AND_SET ->
                assertThat(client.pipeline("WATCH " + name, "MULTI", "INCR " + name, "DEL " + name, "EXEC")
                                .get(4)
                                .texts())
                        .containsExactly("1", "1");
            case ABANDONED_TRANSACTION -> client.pipeline("WATCH " + name, "MULTI", "SET " + name + " never");
            case SERVED_WAIT -> {
                client.send("BLPOP", name, 0);
                helper.ok("RPUSH", name, "job");
                assertThat(client.read().texts()).containsExactly(name, "job");
            }
            case ABANDONED_WAIT -> {
                client.send("BLPOP", name, 0);
                helper.ok("EXISTS", name);
            }
            case SUBSCRIPTION -> {
                client.ok("SUBSCRIBE", name);
                client.ok("PSUBSCRIBE", name + ":*");
                helper.ok("PUBLISH", name, "message");
                assertThat(client.read().texts()).containsExactly("message", name, "message");
            }
            case TRACKING -> {
                client.pipeline("HELLO 3", "CLIENT TRACKING ON", "GET " + name, "GET " + name + ":unchanged");
                helper.pipeline("SET " + name + " v", "DEL " + name);
                assertThat(client.read().get(1).texts()).containsExactly(name);
            }
            case SCRIPT ->
                assertThat(client.ok("EVAL", "return ARGV[1]", 0, name).text()).isEqualTo(name);
            case UNFINISHED_COMMAND -> client.send("EXISTS", name).sendRaw("*2\r\n$3\r\nGET\r\n$100000\r\n" + name);
            case BAD_INPUT -> assertThat(client.call("no-" + name).isError()).isTrue();
        }
    }
}
