package io.respool.client;

import io.respool.auth.Login;
import io.respool.auth.Rights;
import io.respool.command.BlockingCommand;
import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.net.Countdown;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Broadcasts;
import io.respool.stats.CloseReason;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One client's MULTI. Commands are buffered until EXEC. Their answers are put off while more input is at
 * hand, so that a transaction that arrives in one piece can be sent as it is and get Redis's own answers.
 */
final class Transaction {
    private static final byte[] QUEUED = Resp.status("QUEUED");
    private static final byte[] DOOMED = Resp.error("EXECABORT Transaction discarded because of previous errors.");

    /** What a buffered command is taken to cost beside its bytes. */
    private static final int ENTRY_BYTES = 128;

    /**
     * A command in the transaction.
     *
     * @param local whether the proxy runs it, after Redis has run the others
     */
    record Queued(Command command, Request request, boolean local) {}

    /** A command that Redis has to judge, with its place among the unanswered and the database that it would run in. */
    private record Doubt(int index, int db, Queued entry) {}

    private final Client client;
    private @Nullable Request multi;
    private @Nullable List<Queued> queued;

    /** How many of the queued commands have been answered; -1 if not even the MULTI has. */
    private int answered;

    /** The database that the answered commands would leave selected. */
    private int db;

    private boolean doomed;
    private long queuedBytes;

    Transaction(Client client) {
        this.client = client;
    }

    boolean isOpen() {
        return queued != null;
    }

    int size() {
        return queued == null ? 0 : queued.size();
    }

    /** Whether it runs at once inside MULTI. */
    static boolean controls(Command command) {
        return switch (command.kind()) {
            case MULTI, EXEC, DISCARD, WATCH, QUIT, RESET -> true;
            default -> false;
        };
    }

    /** Whether the command is simply added, to be judged later by Redis or by {@link #answerQueued}. */
    boolean takesUnseen(Command command, Request request) {
        if (queued == null || command.kind() == Kind.EXEC || command.kind() == Kind.HTTP) {
            return false;
        }
        if (command.kind() == Kind.UNKNOWN) {
            return request.get(0).indexOf(0) < 0;
        }
        if (!command.exists() || !command.acceptsArgumentsOf(request)) {
            return true;
        }
        boolean forRedis = Dispatcher.isForwarded(command)
                || switch (command.kind()) {
                    case BLOCKING, INFO, URGENT, SELECT -> true;
                    default -> false;
                };
        return forRedis && Refusals.of(client, command, request) == null && !coversCluster(command, request);
    }

    /** Whether EXEC can follow without the answers that were put off having been given. */
    boolean endsUnanswered(Command command, Request request) {
        return command.kind() == Kind.EXEC
                && request.size() == 1
                && queued != null
                && answered < 0
                && !client.watching.isOn()
                && Exec.isPlain(client, queued);
    }

    private boolean coversCluster(Command command, Request request) {
        return client.services.upstreams().isCluster()
                && Keys.positions(command, request).length == 0
                && (command.kind() == Kind.INFO
                        || Broadcasts.plan(client.services.router().topology(), command, request) != null);
    }

    void queue(Command command, Request request, boolean local) {
        Server server = client.services.upstreams().server();
        long bytes = request.bytes().length + ENTRY_BYTES + (long) Long.BYTES * request.size();
        queuedBytes += bytes;
        if (client.holdState(bytes) > client.services.upstreams().settings().get(Settings.CLIENT_INPUT_LIMIT)) {
            client.refuseAndClose(
                    CloseReason.INPUT_LIMIT, "the transaction is larger than client-input-limit; none of it was sent");
        } else if (server.countsQueuedCommands() && queuedBytes > server.queryBufferBytes()) {
            client.refuseAndClose(
                    CloseReason.INPUT_LIMIT,
                    "the transaction is larger than Redis's client-query-buffer-limit; none of it was sent");
        } else if (queued != null) {
            queued.add(new Queued(
                    command, command.kind() == Kind.BLOCKING ? unableToBlock(command, request) : request, local));
            if (client.dispatcher.isMuted()) {
                answerQueued();
            }
        }
    }

    /** Inside EXEC nothing blocks. This is for the case that Redis refuses the MULTI and runs the rest regardless. */
    private static Request unableToBlock(Command command, Request request) {
        try {
            BlockingCommand blocking = command.exists() && command.acceptsArgumentsOf(request)
                    ? BlockingCommand.parse(command, request)
                    : null;
            return blocking == null ? request : blocking.withTimeout("1");
        } catch (CommandException e) {
            return request;
        }
    }

    /** Adds a command that the proxy serves, whose checks are over. */
    void queueLocal(Command command, Request request) {
        boolean unfit = Dispatcher.isForwarded(command)
                || command.is("client|reply")
                || List.of(Kind.AUTH, Kind.HELLO, Kind.MONITOR, Kind.INFO, Kind.URGENT)
                        .contains(command.kind());
        if (unfit) {
            String where = coversCluster(command, request)
                    ? "a transaction, which runs on one node of the cluster"
                    : "a transaction";
            client.dispatcher.reject(
                    command, Resp.ownError("'" + command.name().replace('|', ' ') + "' is refused inside " + where));
        } else {
            queue(command, request, true);
            answered = size();
            client.reply(QUEUED);
        }
    }

    /** Gives the answers that were put off, and says whether there were any. */
    boolean answerQueued() {
        List<Queued> all = queued;
        if (all == null || answered == all.size()) {
            return false;
        }
        if (answered < 0) {
            client.reply(Resp.OK);
            answered = 0;
        }
        List<Queued> unanswered = List.copyOf(all.subList(answered, all.size()));
        all.subList(answered, all.size()).clear();
        List<Optional<Reply>> refusals = new ArrayList<>(Collections.nCopies(unanswered.size(), Optional.empty()));
        Runnable answer = () -> {
            for (int i = 0; i < unanswered.size(); i++) {
                doomed |= refusals.get(i).isPresent();
                if (refusals.get(i).isEmpty()) {
                    all.add(unanswered.get(i));
                }
                client.reply(refusals.get(i).map(Reply::bytes).orElse(QUEUED));
            }
            answered = all.size();
        };
        List<Doubt> doubts = doubts(unanswered);
        if (doubts.isEmpty()) {
            answer.run();
        } else {
            client.afterReplies(() -> judge(doubts, refusals, client.await(answer)));
        }
        return true;
    }

    /** Finds the commands that are not known to be accepted, following the SELECTs among them. */
    private List<Doubt> doubts(List<Queued> entries) {
        List<Doubt> doubts = new ArrayList<>();
        for (int i = 0; i < entries.size(); i++) {
            Queued entry = entries.get(i);
            if (needsProbe(entry) || !client.identity.verified().mayRun(db, entry.command(), entry.request())) {
                doubts.add(new Doubt(i, db, entry));
            }
            boolean selects = entry.command().kind() == Kind.SELECT && isWellFormed(entry);
            Long selected = selects ? Resp.integerOrNull(entry.request().get(1)) : null;
            db = selected == null ? db : selected.intValue();
        }
        return doubts;
    }

    /** Whether only Redis itself can say if it would queue the command. */
    private boolean needsProbe(Queued entry) {
        return !isWellFormed(entry) || mayBeRefusedForState();
    }

    /** A probe of a write would stall in a pause, and be redirected in a cluster. */
    private boolean mayBeRefusedForState() {
        Services services = client.services;
        return services.upstreams().expectsRefusals()
                && !services.upstreams().isCluster()
                && !services.roster().areWritesPaused(client.loop.now());
    }

    private static boolean isWellFormed(Queued entry) {
        Command command = entry.command();
        boolean noSuchSubcommand = command.hasSubcommands() && !command.name().contains("|");
        return command.exists()
                && command.acceptsArgumentsOf(entry.request())
                && !command.has(Command.NO_MULTI)
                && !noSuchSubcommand
                && command.kind() != Kind.GUARDED;
    }

    private void judge(List<Doubt> doubts, List<Optional<Reply>> refusals, Runnable done) {
        Login login = client.identity.verified();
        Countdown verdicts = new Countdown(done);
        for (Doubt doubt : doubts) {
            Runnable judged = verdicts.add();
            Consumer<Optional<Reply>> note = refusal -> {
                refusals.set(doubt.index(), refusal);
                judged.run();
            };
            ask(login, doubt.db(), doubt.entry(), refusal -> {
                if (refusal.filter(Rights::isNoSuchDatabase).isPresent()) {
                    // The SELECT that was queued before it will fail too.
                    client.loop.execute(() -> ask(login, client.identity.db, doubt.entry(), note));
                } else {
                    note.accept(refusal);
                }
            });
        }
        verdicts.start();
    }

    private void ask(Login login, int database, Queued entry, Consumer<Optional<Reply>> callback) {
        if (needsProbe(entry)) {
            client.services.rights().probe(login, database, entry.command(), entry.request(), callback);
        } else {
            client.services.rights().check(login, database, entry.command(), entry.request(), callback);
        }
    }

    /** Notes that a command was turned away, and returns the error that the client gets for it. */
    byte[] rejected(Command command, byte[] error) {
        doomed |= queued != null;
        if (command.kind() != Kind.EXEC) {
            return error;
        }
        discard();
        String text = Reply.of(error).text();
        return Exec.abortedBecause(text.startsWith("ERR wrong") ? text.substring("ERR ".length()) : text);
    }

    void command(Command command, Request request) {
        switch (command.kind()) {
            case MULTI -> multi(request);
            case WATCH -> {
                if (queued != null) {
                    throw new CommandException("ERR WATCH inside MULTI is not allowed");
                }
                client.watching.watch(request.arguments(1));
            }
            case UNWATCH -> {
                client.watching.unwatch();
                client.reply(Resp.OK);
            }
            default -> end(command, request);
        }
    }

    private void multi(Request request) {
        if (queued != null) {
            throw new CommandException("ERR MULTI calls can not be nested");
        }
        queued = new ArrayList<>();
        multi = request;
        answered = -1;
        db = client.identity.db;
        doomed = false;
        if (client.dispatcher.isMuted()) {
            answerQueued();
        }
    }

    private void end(Command command, Request request) {
        List<Queued> commands = queued;
        if (commands == null || multi == null) {
            throw new CommandException("ERR " + (command.kind() == Kind.EXEC ? "EXEC" : "DISCARD") + " without MULTI");
        }
        if (command.kind() == Kind.DISCARD) {
            discard();
            client.reply(Resp.OK);
            return;
        }
        if (doomed) {
            discard();
            abort(command, request);
            return;
        }
        Exec exec = new Exec(
                client,
                command,
                List.of(multi, request),
                commands,
                answered >= 0,
                client.watching.beginCommit(),
                client.watching.keys());
        discard();
        exec.run();
    }

    /** If the server would turn the EXEC itself away, that outranks the earlier errors. */
    private void abort(Command command, Request exec) {
        if (!mayBeRefusedForState()) {
            client.reply(DOOMED);
            return;
        }
        client.afterReplies(() -> client.services
                .rights()
                .probe(
                        client.identity.verified(),
                        db,
                        command,
                        exec,
                        client.await(refusal -> client.reply(refusal.filter(error -> error.isError("EXECABORT"))
                                .map(Reply::bytes)
                                .orElse(DOOMED)))));
    }

    /** Forgets the transaction and the watched keys. */
    void discard() {
        queued = null;
        client.holdState(-queuedBytes);
        queuedBytes = 0;
        client.watching.unwatch();
    }
}
