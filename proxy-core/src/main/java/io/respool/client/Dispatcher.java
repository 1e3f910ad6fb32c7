package io.respool.client;

import io.respool.command.Capability;
import io.respool.command.Command;
import io.respool.command.Kind;
import io.respool.command.ScriptText;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.feature.ClientState;
import io.respool.feature.ClientState.ReplyMode;
import io.respool.feature.Deployment;
import io.respool.feature.Dispatch;
import io.respool.feature.Features;
import io.respool.feature.Handler;
import io.respool.feature.Handler.Rule;
import io.respool.feature.Peer;
import io.respool.feature.Refusals;
import io.respool.feature.Statement;
import io.respool.feature.Suspension;
import io.respool.metrics.CloseReason;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Scripts;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** Takes each command that is not on the plain path along {@link #STEPS}, to its handler. Confined to its client's loop. */
final class Dispatcher implements Dispatch {
    private static final byte[] NO_AUTH = Resp.error("NOAUTH Authentication required.");

    /** Returns true if the command goes on at once. Otherwise it has been answered or taken, or the step calls {@link Passage#run} later. */
    private interface Step {
        boolean take(Dispatcher dispatcher, Passage passage);
    }

    /** A command's way. The checks are Redis's, in Redis's order. */
    private static final Step[] STEPS = {
        Dispatcher::letOtherLoopsRead,
        Dispatcher::classifyScript,
        Dispatcher::followDeferredAnswers,
        Dispatcher::applyReplyMode,
        Dispatcher::findGuestLogin,
        Dispatcher::payIfFirst,
        Dispatcher::refuseHttp,
        Dispatcher::requireLogin,
        Dispatcher::requireKnownName,
        Dispatcher::learnScript,
        Dispatcher::offerUnchecked,
        Dispatcher::checkArguments,
        Dispatcher::checkRights,
        Dispatcher::offerChecked,
        Dispatcher::serve
    };

    /** One command on its way. Running it takes the steps that are left. */
    private final class Passage implements Runnable {
        final Request request;
        Command command;

        /** Whether it came before its client had a user, and so is not yet paid for. */
        boolean unpaid;

        private int next;

        Passage(Command command, Request request) {
            this.command = command;
            this.request = request;
        }

        @Override
        public void run() {
            for (boolean goesOn = true; goesOn; ) {
                goesOn = STEPS[next++].take(Dispatcher.this, this);
            }
        }

        /** Takes the latest step again, behind the answers that were put off. Returns false if there were none. */
        boolean repeatsAfterDeferred() {
            boolean any = client.parts().answerDeferred();
            if (any) {
                next--;
                sequencer.then(this);
            }
            return any;
        }
    }

    private final Forwarder.Owner client;
    private final Peer peer;
    private final LoopClients shared;
    private final Deployment deployment;
    private final Lifecycle lifecycle;
    private final Sequencer sequencer;
    private final Identity identity;
    private final Forwarder forwarder;
    private long listenerChangesAtRead;

    /** Whether other loops may not yet have read what reached the proxy before this client's latest bytes. */
    private boolean aheadOfOthers;

    Dispatcher(
            Peer peer,
            LoopClients shared,
            Lifecycle lifecycle,
            Sequencer sequencer,
            Identity identity,
            Forwarder forwarder) {
        this.peer = peer;
        this.shared = shared;
        this.lifecycle = lifecycle;
        this.sequencer = sequencer;
        this.identity = identity;
        this.forwarder = forwarder;
        client = forwarder.client;
        deployment = shared.deployment;
    }

    void noteRead() {
        listenerChangesAtRead = deployment.features().listenerChanges.get();
        aheadOfOthers = shared.sync.hasOthers();
    }

    @Override
    public long listenerChangesAtRead() {
        return listenerChangesAtRead;
    }

    /** The traits of the commands that cannot take the plain path, in the client's present state. */
    int traitsToSee() {
        ClientState state = client.state();
        if (state.replyMode != ReplyMode.ON
                || state.login == null
                || client.parts().seesEveryCommand()) {
            return Command.ANY;
        }
        state.muted = false;
        // Redis does not postpone a malformed write, or a script that declares that it only reads.
        int paused = hasWritePause() ? Command.WRITES | Command.MAY_REPLICATE : 0;
        int unsynced = aheadOfOthers ? Command.COUNTS_SUBSCRIBERS : 0;
        return Command.SPECIAL | paused | unsynced | forwarder.traitsToSee();
    }

    void accept(Command named, Request request) {
        Command command = named.resolve(request);
        if (shared.activity.count(named.id())) {
            shared.activity.sample(peer, command, request);
        }
        forwarder.usage.counted(named.id(), 1);
        identity.pay(1);
        client.guarded(new Passage(command, request));
    }

    /** A publish must not overtake a SUBSCRIBE that another loop has yet to read. */
    private boolean letOtherLoopsRead(Passage passage) {
        if (!aheadOfOthers || !passage.command.has(Command.COUNTS_SUBSCRIBERS)) {
            return true;
        }
        aheadOfOthers = false;
        shared.sync.afterOthersHaveRead(sequencer.await(() -> {
            listenerChangesAtRead = deployment.features().listenerChanges.get();
            passage.run();
        }));
        return false;
    }

    /** While writes are paused, a script that declares that it only reads counts as a read. */
    private boolean classifyScript(Passage passage) {
        Command command = passage.command;
        Request request = passage.request;
        if (!command.has(Command.SCRIPT)
                || !hasWritePause()
                || client.state().login == null
                || !command.exists()
                || !command.acceptsArgumentsOf(request)) {
            return true;
        }
        Request readOnly = Request.of(command.name() + "_ro");
        Command asRead =
                server().commands().exists(readOnly) ? server().commands().get(readOnly) : command;
        Scripts scripts = deployment.router().scripts();
        if (command.is("fcall")) {
            scripts.listFunctions(sequencer.await(functions -> {
                passage.command = functions.readOnly().contains(request.keyword(1)) ? asRead : command;
                passage.run();
            }));
            return false;
        }
        ScriptText script = scripts.calledBy(command, request);
        passage.command = script != null && script.readOnly() ? asRead : command;
        return true;
    }

    /** What a script does is known only from its text, which comes once if it is called by name. */
    private boolean learnScript(Passage passage) {
        deployment.router().scripts().learn(passage.command, passage.request);
        return true;
    }

    /** Unless it joins the commands whose answers were put off, it waits for them. */
    private boolean followDeferredAnswers(Passage passage) {
        ClientState state = client.state();
        boolean joins = state.replyMode == ReplyMode.ON
                && !state.muted
                && client.parts().joinsDeferred(passage.command, passage.request)
                && !isUnlisted(passage);
        return joins || !passage.repeatsAfterDeferred();
    }

    private boolean applyReplyMode(Passage unused) {
        ClientState state = client.state();
        state.muted = state.replyMode != ReplyMode.ON;
        state.replyMode = state.replyMode == ReplyMode.SKIP_NEXT ? ReplyMode.ON : state.replyMode;
        return true;
    }

    /** A client that has given no password gets the login of such clients, if Redis lets them in. */
    private boolean findGuestLogin(Passage passage) {
        Request request = passage.request;
        if (client.state().login != null || needsNoGuest(passage.command, request)) {
            return true;
        }
        passage.unpaid = true;
        if (identity.logInAsGuest()) {
            return true;
        }
        if (lifecycle.isClosing() || deployment.logins().isPasswordSurelyNeeded()) {
            return !lifecycle.isClosing();
        }
        deployment.logins().findGuest(sequencer.await(verdict -> {
            // The table may only just have been completed.
            Command named = server().commands().get(request);
            if (verdict.reply().isPassingError()) {
                refuse(named, verdict.reply());
            } else if (verdict.login() == null || identity.logIn(verdict.login(), true)) {
                passage.command = named.resolve(request);
                passage.run();
            }
        }));
        return false;
    }

    /** Whether it brings its own login, or ends the connection. */
    private static boolean needsNoGuest(Command command, Request request) {
        return command.is("quit")
                || command.is("auth")
                || (command.is("hello") && request.keyword(2).equals("auth") && request.size() >= 5);
    }

    private boolean payIfFirst(Passage passage) {
        long delay = passage.unpaid ? identity.spend(1) : 0;
        if (delay > 0) {
            Suspension wait = sequencer.suspend().withoutDeadline();
            client.loop().after(delay, () -> wait.resume(passage));
        }
        return delay <= 0;
    }

    private boolean refuseHttp(Passage passage) {
        Command command = passage.command;
        forwarder.usage.lastCommand = command.id();
        boolean http = command.kind() == Kind.HTTP
                || (command.kind() == Kind.UNKNOWN && passage.request.keyword(0).matches("post|host:"));
        if (http) {
            lifecycle.closeForLimit(CloseReason.PROTOCOL_ERROR, "it sent an HTTP request");
        }
        return !http;
    }

    private boolean requireLogin(Passage passage) {
        Command command = passage.command;
        Request request = passage.request;
        if (client.state().login != null
                || (handler(command).has(Rule.NEEDS_NO_LOGIN) && command.acceptsArgumentsOf(request))) {
            return true;
        }
        if (!deployment.features().takesWithoutLogin(peer, command, request)) {
            reject(command, refusalWithoutLogin(command, request));
        }
        return false;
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

    private boolean requireKnownName(Passage passage) {
        boolean unlisted = isUnlisted(passage);
        if (unlisted) {
            reject(passage.command, server().notFound(passage.command, passage.request));
        }
        return !unlisted;
    }

    /** Whether the server does not list it. It may be SELECT or MONITOR, renamed, so it must not reach Redis. */
    private boolean isUnlisted(Passage passage) {
        // Redis compares names only up to a NUL, so a name that has one could be any.
        return !passage.command.exists()
                && !(passage.command.kind() == Kind.UNKNOWN
                        && passage.request.get(0).indexOf(0) < 0
                        && deployment.settings().get(Settings.ALLOW).contains(passage.request.keyword(0)));
    }

    /** An open transaction takes what Redis is to judge. */
    private boolean offerUnchecked(Passage passage) {
        return !client.parts().takesUnchecked(passage.command, passage.request);
    }

    private boolean checkArguments(Passage passage) {
        Command command = passage.command;
        String refusal = Refusals.of(deployment.settings(), command, passage.request);
        boolean wellFormed = command.exists() && command.acceptsArgumentsOf(passage.request);
        // If it was to join reads whose answers were put off, its error must not overtake them.
        if ((!wellFormed || refusal != null) && passage.repeatsAfterDeferred()) {
            return false;
        }
        if (!wellFormed) {
            malformed(command, passage.request);
        } else if (client.state().inTransaction() && command.has(Command.NO_MULTI)) {
            reject(command, server().notInTransaction(command));
        } else if (refusal != null) {
            reject(command, Resp.ownError(refusal));
        } else {
            return true;
        }
        return false;
    }

    /** Redis will refuse it, and has the words for that. One that could change a shared connection is not risked on it. */
    private void malformed(Command command, Request request) {
        if (command.exists()
                && (command.is("exec")
                        || !server().release().isKnown()
                        || hasWritePause()
                        || (command.kind() != Kind.PLAIN
                                && !server().capabilities().has(Capability.STRICT_EXEC)))) {
            reject(command, server().wrongArity(command));
        } else {
            forwarder.send(command, request, null, () -> {});
        }
    }

    private boolean checkRights(Passage passage) {
        Handler handler = handler(passage.command);
        if (handler.has(Rule.NEEDS_NO_LOGIN) || handler.has(Rule.CHECKED_BY_REDIS)) {
            return true;
        }
        ifPermitted(passage.command, passage.request, passage);
        return false;
    }

    /** An open transaction queues the proxy's own commands, and a subscriber may run only a few. */
    private boolean offerChecked(Passage passage) {
        return !client.parts().takesChecked(passage.command, passage.request);
    }

    private boolean serve(Passage passage) {
        execute(passage.command, passage.request);
        return false;
    }

    @Override
    public void execute(Command command, Request request) {
        handler(command).action().serve(peer, command, request);
        finish(command);
    }

    /** A command that waits has yet to use what held for it alone, such as CLIENT CACHING. */
    private void finish(Command command) {
        if (sequencer.isBusy() && !client.state().inExec && client.parts().seesEveryCommand()) {
            sequencer.then(() -> finish(command));
        } else {
            client.parts().executed(command);
        }
    }

    /** The handler of most commands. Features may hold the command back, take it over, edit its reply, and follow it up, in that order. */
    @Override
    public void forward(Command command, Request request) {
        deployment
                .features()
                .beforeSending(client, List.of(new Statement(command, request)), () -> forwardNow(command, request));
    }

    private void forwardNow(Command command, Request request) {
        Features features = deployment.features();
        if (client.parts().takesForwarded(command, request) || features.takesForwarded(client, command, request)) {
            return;
        }
        if (client.parts().answerDeferred()) {
            // The reads that it was to join are no longer taken, as when another thread has just turned the cache off.
            sequencer.then(() -> forwardNow(command, request));
        } else {
            forwarder.send(
                    command, request, features.editOf(command, request), () -> features.sent(client, command, request));
        }
    }

    @Override
    public void checkRight(Command command, Request request, Consumer<Optional<Reply>> refusal) {
        deployment.rights().check(client.state().verified(), client.state().db, command, request, refusal);
    }

    @Override
    public void ifPermitted(Command command, Request request, Runnable task) {
        if (client.state().verified().mayRun(client.state().db, command, request)) {
            task.run();
            return;
        }
        sequencer.afterReplies(() -> checkRight(
                command,
                request,
                sequencer.await(refusal -> refusal.ifPresentOrElse(error -> refuse(command, error), task))));
    }

    private void refuse(Command command, Reply error) {
        if (!error.isAnswered() && handler(command).has(Rule.SETS_UP)) {
            failSetUp(error);
        } else {
            reject(command, error.bytes());
        }
    }

    @Override
    public void reject(Command command, byte[] error) {
        client.parts().rejected(command);
        client.reply(command.is("exec") ? Refusals.ofExec(Reply.of(error).text()) : error);
    }

    @Override
    public void failSetUp(Reply error) {
        client.reply(error.bytes());
        if (!error.isAnswered()) {
            lifecycle.closeAfterReplies(CloseReason.UPSTREAM_LOST);
        }
    }

    private boolean hasWritePause() {
        return deployment.router().nodes().hasWritePause();
    }

    private Handler handler(Command command) {
        return deployment.features().handlers().of(command);
    }

    private Server server() {
        return deployment.server();
    }
}
