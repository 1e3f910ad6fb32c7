package io.respool.local;

import io.respool.command.Command;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Handler;
import io.respool.feature.Handler.InMulti;
import io.respool.feature.Handler.Rule;
import io.respool.feature.Handlers;
import io.respool.feature.Statement;
import io.respool.net.Countdown;
import java.util.List;
import java.util.Set;

/** The commands about a connection or the server. To add one, write its method in this package and name it in {@link #declare}. */
public final class LocalFeature implements Feature {
    private static final Set<String> RECONFIGURING = Set.of("config|set", "acl|setuser", "acl|deluser", "acl|load");

    private final Deployment deployment;

    public LocalFeature(Deployment deployment) {
        this.deployment = deployment;
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.serve(Handshake::auth, "auth").inMulti(InMulti.REFUSED).with(Rule.NEEDS_NO_LOGIN);
        handlers.serve(Handshake::hello, "hello").inMulti(InMulti.REFUSED).with(Rule.NEEDS_NO_LOGIN, Rule.SETS_UP);
        handlers.serve(Handshake::reset, "reset").inMulti(InMulti.RUNS_AT_ONCE).with(Rule.NEEDS_NO_LOGIN);
        handlers.serve(Handshake::quit, "quit").inMulti(InMulti.RUNS_AT_ONCE).with(Rule.NEEDS_NO_LOGIN);
        handlers.serve(Handshake::select, "select")
                .inMulti(InMulti.SENT_TO_REDIS)
                .with(Rule.CHECKED_BY_REDIS, Rule.SETS_UP);
        handlers.serve(Handshake::readMode, "readonly", "readwrite", "asking").with(Rule.SETS_UP);

        handlers.serve(
                ClientCommands::self,
                "client|id",
                "client|info",
                "client|setname",
                "client|getname",
                "client|setinfo",
                "client|no-evict",
                "client|no-touch",
                "client|capa");
        handlers.serve(ClientCommands::self, "client|reply")
                .inMulti(InMulti.REFUSED)
                .with(Rule.SETS_UP);
        handlers.serve(afterReplies(ClientCommands::listOrKill), "client|list", "client|kill");
        handlers.serve(afterReplies(ClientCommands::unblock), "client|unblock");

        handlers.serve(afterReplies(ServerCommands::info), "info")
                .inMulti(InMulti.SENT_TO_REDIS)
                .with(Rule.CHECKED_BY_REDIS);
        handlers.serve(
                        afterReplies(ServerCommands::urgent),
                        "script|kill",
                        "function|kill",
                        "function|stats",
                        "client|unpause")
                .inMulti(InMulti.SENT_TO_REDIS);
        RECONFIGURING.forEach(handlers::observe);
    }

    private static Handler.Action afterReplies(Handler.Action action) {
        return (caller, command, request) ->
                caller.sequence().afterReplies(() -> action.serve(caller, command, request));
    }

    @Override
    public void sent(Caller caller, List<Statement> statements, boolean inTransaction) {
        boolean reconfigured = false;
        for (Statement sent : statements) {
            Command command = sent.command();
            reconfigured |= command.has(Command.SPECIAL)
                    && (RECONFIGURING.contains(command.name()) || command.name().startsWith("module"));
        }
        if (reconfigured) {
            Runnable resume = caller.sequence().await(() -> {});
            caller.replies().afterOwed(() -> readAgain(resume));
        }
    }

    /** New limits apply before the client's next command, and old rights end before its reply is written, as on Redis. */
    private void readAgain(Runnable done) {
        Countdown applied = new Countdown(done);
        deployment.upstreams().expectRefusals();

        deployment.router().topology().firstPrimary().control().refresh(applied.add());
        deployment.logins().checkAll(applied.add());
        applied.start();
    }
}
