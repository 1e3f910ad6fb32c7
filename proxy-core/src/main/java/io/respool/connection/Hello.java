package io.respool.connection;

import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;
import java.util.Objects;

/** Describes a server that has no HELLO in the shape of HELLO's answer, so that the rest of the proxy reads one shape. */
public final class Hello {
    /** The command whose answer stands in. */
    public static final byte[] INFO = Resp.command("INFO");

    /** Taken for a server that tells no version: the first with an AUTH that names a user. */
    private static final String OLDEST_VERSION = "6.0.0";

    private Hello() {}

    /** Takes the answer to {@link #INFO}. If that is an error, the server is taken for a standalone primary. */
    public static Reply from(Reply info) {
        boolean valkey = !info.infoField("valkey_version").isEmpty();
        String version = info.infoField(valkey ? "valkey_version" : "redis_version");
        String mode = info.infoField("redis_mode") + info.infoField("server_mode");
        List<String> modules =
                info.text().lines().filter(line -> line.startsWith("module:")).toList();
        return Reply.of(Resp.array(List.of(
                Resp.bulk("server"),
                Resp.bulk(valkey ? "valkey" : "redis"),
                Resp.bulk("version"),
                Resp.bulk(version.isEmpty() ? OLDEST_VERSION : version),
                Resp.bulk("mode"),
                Resp.bulk(mode.isEmpty() ? "standalone" : mode),
                Resp.bulk("role"),
                Resp.bulk(info.infoField("role").equals("slave") ? "replica" : "master"),
                Resp.bulk("modules"),
                Resp.array(Resp.bulks(modules)))));
    }

    /** Whether an answer is the server's own, rather than made by {@link #from}. */
    public static boolean isOwn(Reply hello) {
        return hello.field("proto") != null;
    }

    public static int protocol(Reply hello) {
        return hello.type() == '%' ? 3 : 2;
    }

    /** Equal for two answers if the server has the same commands. */
    public static String commandSet(Reply hello) {
        Reply modules = Objects.requireNonNullElse(hello.field("modules"), Reply.LOST);
        return hello.fieldText("version") + new String(modules.inProtocol(2), Resp.BYTES);
    }
}
