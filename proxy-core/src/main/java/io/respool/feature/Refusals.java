package io.respool.feature;

import io.respool.command.Command;
import io.respool.command.Kind;
import io.respool.config.Settings;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The commands that the deny setting names, that would take over a shared connection, or that Redis would allow only because the proxy is local. */
public final class Refusals {
    private static final Set<String> PROTECTED_CONFIG = Set.of("dir", "dbfilename");

    private Refusals() {}

    /** Why the command is refused; null if it is not. */
    public static @Nullable String of(Settings settings, Command command, Request request) {
        for (String rule : settings.get(Settings.DENY)) {
            if (rule.equals(request.keyword(0)) || rule.equals(request.keyword(0) + "|" + request.keyword(1))) {
                return "'" + rule + "' is denied (see deny)";
            }
        }
        if (command.kind() != Kind.REFUSED && command.kind() != Kind.GUARDED && !command.is("config|set")) {
            return null;
        }
        List<String> allowed = settings.get(Settings.ALLOW);
        String name = request.keyword(0);
        if (command.kind() == Kind.REFUSED
                && !(command.is("script|debug") && request.keyword(2).equals("no"))) {
            return never(command.name().replace('|', ' '));
        }
        if (name.equals("debug")
                && request.keyword(1).equals("protocol")
                && request.keyword(2).equals("push")) {
            return never("debug protocol push");
        }
        if (command.kind() == Kind.GUARDED && !allowed.contains(name)) {
            return "'" + name + "' is refused by default; --allow " + name + " lets it through";
        }
        for (int i = 2; command.is("config|set") && i < request.size() && !allowed.contains("config"); i += 2) {
            if (PROTECTED_CONFIG.contains(request.keyword(i))) {
                return "'config set " + request.keyword(i) + "' is refused by default; --allow config lets it through";
            }
        }
        return null;
    }

    /** What an EXEC gets that is turned away with that error. */
    public static byte[] ofExec(String error) {
        return Resp.error("EXECABORT Transaction discarded because of: "
                + (error.startsWith("ERR wrong") ? error.substring("ERR ".length()) : error));
    }

    private static String never(String name) {
        return "'" + name + "' is refused, since it would take over a shared connection; --allow does not lift this";
    }
}
