package io.respool.feature;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.resp.Request;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/** How the proxy serves one or more commands itself. Its rules are set when it is declared. */
public final class Handler {
    /** Serves a command that has passed every check. It may throw a {@link CommandException} as its answer. */
    public interface Action {
        void serve(Peer caller, Command command, Request request);
    }

    /** What becomes of the command between MULTI and EXEC. */
    public enum InMulti {
        /** It is queued, and its handler runs at EXEC. */
        SERVED_AT_EXEC,
        /** It is queued, and Redis runs it. */
        SENT_TO_REDIS,
        RUNS_AT_ONCE,
        REFUSED
    }

    /** A way in which the checks before the handler differ from the usual. */
    public enum Rule {
        /** A client may send it before it has authenticated. No right is needed for it. */
        NEEDS_NO_LOGIN,
        /** The handler has Redis run it as the client's user, so the right to it needs no other check. */
        CHECKED_BY_REDIS,
        /** It changes what later commands mean, so the client is closed if Redis cannot be asked about it. */
        SETS_UP
    }

    private final Action action;
    private final Set<Rule> rules = EnumSet.noneOf(Rule.class);
    private InMulti inMulti = InMulti.SERVED_AT_EXEC;

    Handler(Action action) {
        this.action = action;
    }

    public Handler inMulti(InMulti way) {
        inMulti = way;
        return this;
    }

    public InMulti inMulti() {
        return inMulti;
    }

    public Handler with(Rule... more) {
        rules.addAll(List.of(more));
        return this;
    }

    public boolean has(Rule rule) {
        return rules.contains(rule);
    }

    public Action action() {
        return action;
    }
}
