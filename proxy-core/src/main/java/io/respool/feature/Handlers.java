package io.respool.feature;

import io.respool.command.Command;
import io.respool.command.Declaration;
import io.respool.command.Kind;
import io.respool.resp.Request;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The one table of the commands that the proxy serves itself. Names are in lower case, as in {@code client|id}; {@code cluster|*} stands for every other subcommand. */
public final class Handlers {
    private final Map<String, Handler> byName = new HashMap<>();
    private final List<Declaration> declarations = new ArrayList<>();
    private final Handler forwarding = new Handler(Handlers::forward)
            .inMulti(Handler.InMulti.SENT_TO_REDIS)
            .with(Handler.Rule.CHECKED_BY_REDIS);

    /** Serves those commands, where the server has them. A later handler for a name replaces an earlier one. */
    public Handler serve(Handler.Action action, String... names) {
        return add(action, 0, names);
    }

    /** Serves a command whether or not the server has it. Its arity counts its name, and is negative for "at least". */
    public Handler serveOwn(Handler.Action action, String name, int arity) {
        return add(action, arity, name);
    }

    /** Keeps forwarded commands off the plain path, so that {@link Feature#sent} and {@link Feature#editOf} see them. */
    public void observe(String... names) {
        for (String name : names) {
            declarations.add(new Declaration(name, false, 0));
        }
    }

    private Handler add(Handler.Action action, int ownArity, String... names) {
        Handler handler = new Handler(action);
        for (String name : names) {
            byName.put(name, handler);
            declarations.add(new Declaration(name, true, ownArity));
        }
        return handler;
    }

    /** The action that leaves a command to Redis. */
    public static void forward(Caller caller, Command command, Request request) {
        caller.dispatch().forward(command, request);
    }

    /** The command's handler. For one that no feature serves, it forwards. */
    public Handler of(Command command) {
        if (command.kind() != Kind.LOCAL) {
            return forwarding;
        }
        Handler handler = byName.get(command.name());
        return handler != null ? handler : byName.getOrDefault(command.name().split("\\|", 2)[0] + "|*", forwarding);
    }

    public List<Declaration> declarations() {
        return List.copyOf(declarations);
    }
}
