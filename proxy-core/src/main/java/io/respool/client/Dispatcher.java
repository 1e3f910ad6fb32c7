package io.respool.client;

import io.respool.command.Capability;
import io.respool.command.Command;
import io.respool.command.Kind;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.feature.ClientState;
import io.respool.feature.ClientState.ReplyMode;
import io.respool.feature.Deployment;
import io.respool.feature.Features;
import io.respool.feature.Handler;
import io.respool.feature.Handler.Rule;
import io.respool.feature.Refusals;
import io.respool.feature.Statement;
import io.respool.feature.Suspension;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.util.List;

/** Puts a command that is not on the plain path through Redis's checks, in Redis's order, and gives it to its handler. */
final class Dispatcher {
    private static final byte[] NO_AUTH = Resp.error("NOAUTH Authentication required.");

    private final Client client;
    private final Deployment deployment;

    private long listenerChangesAtRead;

    /** Whether other loops may not yet have read what reached the proxy before this client's latest bytes. */
    private boolean aheadOfOthers;

    Dispatcher(Client client) {
        this.client = client;
        deployment = client.deployment;
    }

    void noteRead() {
        listenerChangesAtRead = deployment.features().listenerChanges.get();
        aheadOfOthers = client.clients.sync.hasOthers();
    }

    long listenerChangesAtRead() {
        return listenerChangesAtRead;
    }

    /** The traits of the commands that cannot take the plain path, in the client's present state. */
    int traitsToSee() {
        ClientState state = client.state;
        if (state.replyMode != ReplyMode.ON || state.login == null || client.parts.seesEveryCommand()) {
            return Command.ANY;
        }
        state.muted = false;
        // Redis does not postpone a malformed write, or a script that declares that it only reads.
        int paused = deployment.upstreams().hasWritePause() ? Command.WRITES | Command.MAY_REPLICATE : 0;
        int unsynced = aheadOfOthers ? Command.COUNTS_SUBSCRIBERS : 0;
        return Command.SPECIAL | paused | unsynced | client.forwarder.traitsToSee();
    }

    void accept(Command named, Request request) {
        Command command = named.resolve(request);
        if (client.clients.activity.count(named.id())) {
            client.clients.activity.sample(client, command, request);
        }
        client.counted(named.id(), 1);
        if (aheadOfOthers && named.has(Command.COUNTS_SUBSCRIBERS)) {
            aheadOfOthers = false;
            client.clients.sync.afterOthersHaveRead(client.await(() -> {
                listenerChangesAtRead = deployment.features().listenerChanges.get();
                begin(command, request);
            }));
        } else if (command.has(Command.SCRIPT) && deployment.upstreams().hasWritePause()) {
            client.guarded(
                    () -> client.clients.roster.scripts.classify(client, command, request, as -> begin(as, request)));
        } else {
            client.guarded(() -> begin(command, request));
        }
    }

    private void begin(Command command, Request request) {
        ClientState state = client.state;
        boolean joins = state.replyMode == ReplyMode.ON
                && !state.muted
                && client.parts.joinsDeferred(command, request)
                && !isUnlisted(command, request);
        if (!joins && client.parts.answerDeferred()) {
            client.then(() -> begin(command, request));
            return;
        }
        state.muted = state.replyMode != ReplyMode.ON;
        state.replyMode = state.replyMode == ReplyMode.SKIP_NEXT ? ReplyMode.ON : state.replyMode;
        if (state.login != null || needsNoGuest(command, request)) {
            check(command, request);
        } else if (client.identity.logInAsGuest()
                || (!client.lifecycle.isClosing() && deployment.logins().isPasswordSurelyNeeded())) {
            checkFirst(command, request);
        } else if (!client.lifecycle.isClosing()) {
            findGuest(request);
        }
    }

    /** Whether it brings its own login, or ends the connection. */
    private static boolean needsNoGuest(Command command, Request request) {
        return command.is("quit")
                || command.is("auth")
                || (command.is("hello") && request.keyword(2).equals("auth") && request.size() >= 5);
    }

    private void findGuest(Request request) {
        deployment.logins().findGuest(client.await(verdict -> {
            if (verdict.reply().isPassingError()) {
                refuse(server().commands().get(request), verdict.reply());
            } else if (verdict.login() == null || client.identity.logIn(verdict.login(), true)) {
                // The table may only just have been completed.
                checkFirst(server().commands().get(request).resolve(request), request);
            }
        }));
    }

    /** For a command that came before its client had a user, and so is not yet paid for. */
    private void checkFirst(Command command, Request request) {
        long delay = client.identity.spend(1);
        if (delay > 0) {
            Suspension wait = client.suspend().withoutDeadline();
            client.loop.after(delay, () -> wait.resume(() -> check(command, request)));
        } else {
            check(command, request);
        }
    }

    private void check(Command command, Request request) {
        client.lastCommand = command.id();
        if (command.kind() == Kind.HTTP
                || (command.kind() == Kind.UNKNOWN && request.keyword(0).matches("post|host:"))) {
            client.lifecycle.closeForLimit(CloseReason.PROTOCOL_ERROR, "it sent an HTTP request");
        } else if (client.state.login == null
                && !(handler(command).has(Rule.NEEDS_NO_LOGIN) && command.acceptsArgumentsOf(request))) {
            if (!deployment.features().takesWithoutLogin(client, command, request)) {
                client.reject(command, refusalWithoutLogin(command, request));
            }
        } else if (isUnlisted(command, request)) {
            client.reject(command, server().notFound(command, request));
        } else if (!client.parts.takesUnchecked(command, request)) {
            checkArguments(command, request);
        }
    }

    /** Whether the server does not list it. It may be SELECT or MONITOR, renamed, so it must not reach Redis. */
    private boolean isUnlisted(Command command, Request request) {
        // Redis compares names only up to a NUL, so a name that has one could be any.
        return !command.exists()
                && !(command.kind() == Kind.UNKNOWN
                        && request.get(0).indexOf(0) < 0
                        && deployment.settings().get(Settings.ALLOW).contains(request.keyword(0)));
    }

    private void checkArguments(Command command, Request request) {
        String refusal = Refusals.of(deployment.settings(), command, request);
        Handler handler = handler(command);
        boolean wellFormed = command.exists() && command.acceptsArgumentsOf(request);
        if ((!wellFormed || refusal != null) && client.parts.answerDeferred()) {
            // It was to join reads whose answers were put off, and its error must not overtake them.
            client.then(() -> checkArguments(command, request));
        } else if (!wellFormed) {
            malformed(command, request);
        } else if (client.state.inTransaction() && command.has(Command.NO_MULTI)) {
            client.reject(command, server().notInTransaction(command));
        } else if (refusal != null) {
            client.reject(command, Resp.ownError(refusal));
        } else if (handler.has(Rule.NEEDS_NO_LOGIN) || handler.has(Rule.CHECKED_BY_REDIS)) {
            checked(command, request);
        } else {
            ifPermitted(command, request, () -> checked(command, request));
        }
    }

    private byte[] refusalWithoutLogin(Command command, Request request) {
        Server server = server();
        if (server.release().checksLoginFirst() && !handler(command).has(Rule.NEEDS_NO_LOGIN)) {
            return NO_AUTH;
        }
        if (command.kind() == Kind.UNKNOWN && server.commands().isComplete()) {
            return server.unknownCommand(request);
        }
        return command.acceptsArgumentsOf(request) ? NO_AUTH : server.wrongArity(command);
    }

    /** Redis will refuse it, and has the words for that. One that could change a shared connection is not risked on it. */
    private void malformed(Command command, Request request) {
        if (command.exists()
                && (command.is("exec")
                        || !server().release().isKnown()
                        || deployment.upstreams().hasWritePause()
                        || (command.kind() != Kind.PLAIN
                                && !server().capabilities().has(Capability.STRICT_EXEC)))) {
            client.reject(command, server().wrongArity(command));
        } else {
            client.send(command, request, null, () -> {});
        }
    }

    void ifPermitted(Command command, Request request, Runnable task) {
        if (client.state.verified().mayRun(client.state.db, command, request)) {
            task.run();
            return;
        }
        client.afterReplies(() -> client.checkRight(
                command,
                request,
                client.await(refusal -> refusal.ifPresentOrElse(error -> refuse(command, error), task))));
    }

    private void refuse(Command command, Reply error) {
        if (!error.isAnswered() && handler(command).has(Rule.SETS_UP)) {
            client.failSetUp(error);
        } else {
            client.reject(command, error.bytes());
        }
    }

    private void checked(Command command, Request request) {
        if (!client.parts.takesChecked(command, request)) {
            execute(command, request);
        }
    }

    void execute(Command command, Request request) {
        handler(command).action().serve(client, command, request);
        finish(command);
    }

    /** A command that waits has yet to use what held for it alone, such as CLIENT CACHING. */
    private void finish(Command command) {
        if (client.sequencer.isBusy() && !client.state.inExec && client.parts.seesEveryCommand()) {
            client.then(() -> finish(command));
        } else {
            client.parts.executed(command);
        }
    }

    void forward(Command command, Request request) {
        deployment
                .features()
                .beforeSending(client, List.of(new Statement(command, request)), () -> forwardNow(command, request));
    }

    private void forwardNow(Command command, Request request) {
        if (command.is("script|load") && request.size() == 3) {
            client.clients.roster.scripts.learn(request.get(2));
        }
        Features features = deployment.features();
        if (client.parts.takesForwarded(command, request) || features.takesForwarded(client, command, request)) {
            return;
        }
        if (client.parts.answerDeferred()) {
            // The reads that it was to join are no longer taken, as when another thread has just turned the cache off.
            client.then(() -> forwardNow(command, request));
        } else {
            client.send(
                    command, request, features.editOf(command, request), () -> features.sent(client, command, request));
        }
    }

    private Handler handler(Command command) {
        return deployment.features().handlers().of(command);
    }

    private Server server() {
        return deployment.server();
    }
}
