package io.respool.client;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Kind;
import io.respool.command.Server;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.util.EnumSet;
import java.util.Set;

/** Puts a command that needs a look through Redis's checks, in Redis's order, and hands it to whoever serves its kind. */
final class Dispatcher {
    private static final byte[] NO_AUTH = Resp.error("NOAUTH Authentication required.");
    private static final Set<Kind> NEED_NO_LOGIN = EnumSet.of(Kind.AUTH, Kind.HELLO, Kind.QUIT, Kind.RESET);

    /** The commands that change what later ones mean. */
    private static final Set<Kind> SET_UP = EnumSet.of(
            Kind.MULTI,
            Kind.DISCARD,
            Kind.WATCH,
            Kind.UNWATCH,
            Kind.SELECT,
            Kind.HELLO,
            Kind.READ_MODE,
            Kind.TRACKING,
            Kind.UNSUBSCRIBE);

    /** What CLIENT REPLY has asked for. */
    enum Replies {
        ON,
        SKIP_NEXT,
        OFF
    }

    private final Client client;
    private Replies replies = Replies.ON;
    private boolean muted;

    Dispatcher(Client client) {
        this.client = client;
    }

    /** Whether the current command's reply is not to be sent. */
    boolean isMuted() {
        return muted;
    }

    void setReplies(Replies wanted) {
        replies = wanted == Replies.SKIP_NEXT && replies == Replies.OFF ? replies : wanted;
        muted = wanted != Replies.ON;
    }

    /** The traits of the commands that cannot go into a run unseen, in the client's present state. */
    int traitsNeedingALook() {
        if (replies != Replies.ON
                || client.identity.login() == null
                || client.transaction.isOpen()
                || client.isListening()
                || client.tracking.isOn()) {
            return Command.ANY;
        }
        muted = false;
        return Command.SPECIAL
                | client.forwarder.traitsNeedingALook()
                | (client.services.hub().parking.size() > 0 ? Command.FEEDS : 0)
                | (client.services.hub().subscriptions.isEmpty() ? 0 : Command.COUNTS_SUBSCRIBERS);
    }

    /** Whether a replica's answer would do: not for a read that a WATCH or a cache relies on. */
    boolean mayReadStale() {
        return !client.watching.isOn() && !client.tracking.isOn();
    }

    /** The client has sent all it has for now. Returns whether there were answers that had been put off. */
    boolean answerDeferred() {
        return client.transaction.answerQueued() || client.trackedReads.send();
    }

    void accept(Command named, Request request) {
        Command command = named.resolve(request);
        if (client.worker.activity.count(named.id())) {
            client.worker.activity.sample(client.identity.db, command, request);
        }
        client.counted(named.id(), 1);
        client.guarded(() -> begin(command, request));
    }

    private void begin(Command command, Request request) {
        boolean gathers = replies == Replies.ON
                && !muted
                && (client.transaction.takesUnseen(command, request)
                        || client.transaction.endsUnanswered(command, request)
                        || client.trackedReads.gathers(command));
        if (!gathers && answerDeferred()) {
            client.then(() -> begin(command, request));
            return;
        }
        muted = replies != Replies.ON;
        replies = replies == Replies.SKIP_NEXT ? Replies.ON : replies;
        if (client.identity.login() != null
                || command.kind() == Kind.QUIT
                || command.kind() == Kind.AUTH
                || Handshake.authenticates(command, request)) {
            check(command, request);
        } else if (client.identity.logInAsGuest()
                || (!client.isClosing() && client.services.logins().isPasswordSurelyNeeded())) {
            checkFirst(command, request);
        } else if (!client.isClosing()) {
            findGuest(request);
        }
    }

    private void findGuest(Request request) {
        client.services.logins().findGuest(client.await(verdict -> {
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
            client.loop.after(delay, client.await(() -> check(command, request)));
        } else {
            check(command, request);
        }
    }

    private void check(Command command, Request request) {
        Server server = server();
        client.lastCommand = command.id();
        if (command.kind() == Kind.HTTP
                || (command.kind() == Kind.UNKNOWN && request.keyword(0).matches("post|host:"))) {
            client.closeForLimit(CloseReason.PROTOCOL_ERROR, "it sent an HTTP request");
        } else if (command.kind() == Kind.UNKNOWN && request.get(0).indexOf(0) >= 0) {
            // Redis compares names up to a NUL, so it could take this for a command that must not be forwarded.
            reject(command, server.unknownCommand(request));
        } else if (client.identity.login() == null
                && !(NEED_NO_LOGIN.contains(command.kind()) && command.acceptsArgumentsOf(request))) {
            reject(command, refusalWithoutLogin(command, request));
        } else if (client.transaction.takesUnseen(command, request)) {
            client.transaction.queue(command, request, false);
        } else if (!command.exists() || !command.acceptsArgumentsOf(request)) {
            malformed(command, request);
        } else if (client.transaction.isOpen() && command.has(Command.NO_MULTI)) {
            reject(command, server.notInTransaction(command));
        } else if (Refusals.of(client, command, request) != null) {
            reject(command, Resp.ownError(String.valueOf(Refusals.of(client, command, request))));
        } else if (client.transaction.endsUnanswered(command, request)
                || isForwarded(command)
                || NEED_NO_LOGIN.contains(command.kind())
                || command.kind() == Kind.SELECT
                || command.kind() == Kind.INFO) {
            // Redis itself checks the rights to these.
            inState(command, request);
        } else {
            permitted(command, request, () -> inState(command, request));
        }
    }

    private byte[] refusalWithoutLogin(Command command, Request request) {
        Server server = server();
        if (server.checksLoginFirst() && !NEED_NO_LOGIN.contains(command.kind())) {
            return NO_AUTH;
        }
        if (command.kind() == Kind.UNKNOWN && server.commands().isComplete()) {
            return server.unknownCommand(request);
        }
        return command.acceptsArgumentsOf(request) ? NO_AUTH : server.wrongArity(command);
    }

    /** Redis will refuse it, and has the words for that. */
    private void malformed(Command command, Request request) {
        if (command.exists() && (command.kind() == Kind.EXEC || server().version() == 0)) {
            reject(command, server().wrongArity(command));
        } else {
            client.forwarder.forward(command, request, null, () -> {});
        }
    }

    /** Whether it goes to Redis as it is, with no help from the proxy. */
    static boolean isForwarded(Command command) {
        return switch (command.kind()) {
            case PLAIN, UNKNOWN, CONTAINER, RECONFIGURE, SWAPDB, GUARDED, REFUSED, PAUSE -> true;
            default -> false;
        };
    }

    /** Runs the task if the client's user may run the command, and else rejects it. */
    void permitted(Command command, Request request, Runnable task) {
        if (client.identity.verified().mayRun(client.identity.db, command, request)) {
            task.run();
        } else {
            client.afterReplies(() -> client.identity.checkRight(command, request, client.await(refusal -> {
                if (refusal.isPresent()) {
                    refuse(command, refusal.get());
                } else {
                    task.run();
                }
            })));
        }
    }

    private void refuse(Command command, Reply error) {
        if (!error.isAnswered() && (SET_UP.contains(command.kind()) || command.is("client|reply"))) {
            failSetUp(error);
        } else {
            reject(command, error.bytes());
        }
    }

    /**
     * Answers a command that later ones rely on. If it failed only because Redis could not be asked, the client is closed,
     * or what it has pipelined would run outside its transaction, in the wrong database or as the wrong user.
     */
    void failSetUp(Reply error) {
        client.reply(error.bytes());
        if (!error.isAnswered()) {
            client.closeAfterReplies(CloseReason.UPSTREAM_LOST);
        }
    }

    /** Answers with an error that, as on Redis, dooms an open transaction. */
    void reject(Command command, byte[] error) {
        client.reply(client.transaction.rejected(command, error));
    }

    private void inState(Command command, Request request) {
        if (client.pubsub.answersInstead(command, request)) {
            return;
        }
        if (client.transaction.isOpen() && !Transaction.controls(command)) {
            client.transaction.queueLocal(command, request);
        } else {
            execute(command, request, false);
        }
    }

    /** Serves a command that has passed every check, either now or as a part of EXEC. */
    void execute(Command command, Request request, boolean inExec) {
        switch (command.kind()) {
            case AUTH -> Handshake.auth(client, request);
            case HELLO -> Handshake.hello(client, request);
            case RESET -> Handshake.reset(client);
            case SELECT -> Handshake.select(client, request);
            case READ_MODE -> Handshake.readMode(client, command, request);
            case QUIT -> {
                client.reply(Resp.OK);
                client.closeAfterReplies(CloseReason.CLIENT);
            }
            case CLIENT_SELF -> ClientCommands.self(client, request);
            case CLIENT_OTHERS -> client.afterReplies(() -> ClientCommands.others(client, request));
            case TRACKING -> client.tracking.command(request);
            case MULTI, EXEC, DISCARD, WATCH, UNWATCH -> client.transaction.command(command, request);
            case BLOCKING -> client.blocking.block(command, request);
            case WAIT -> client.blocking.waitForReplicas(command, request, inExec);
            case SUBSCRIBE, UNSUBSCRIBE, MONITOR -> client.afterReplies(() -> client.pubsub.command(command, request));
            case INFO -> client.afterReplies(() -> ServerCommands.info(client, request));
            case URGENT -> client.afterReplies(() -> ServerCommands.urgent(client, command, request));
            case HTTP -> throw CommandException.syntax();
            case PLAIN, UNKNOWN, CONTAINER, RECONFIGURE, SWAPDB, GUARDED, REFUSED, PAUSE -> forward(command, request);
        }
        client.tracking.commandDone(command);
    }

    /** Forwards a command, with whatever the proxy has to do around it. */
    void forward(Command command, Request request) {
        if (!client.trackedReads.holds(command, request)) {
            client.forwarder.forward(
                    command,
                    request,
                    client.pubsub.countCorrection(command, request),
                    () -> Effects.follow(client, command, request));
        }
    }

    private Server server() {
        return client.services.upstreams().server();
    }
}
