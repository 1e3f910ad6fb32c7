package io.respool.transaction;

import io.respool.auth.Login;
import io.respool.auth.Rights;
import io.respool.command.BlockingCommand;
import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.feature.Caller;
import io.respool.feature.ClientPart;
import io.respool.feature.Deployment;
import io.respool.feature.Handler;
import io.respool.feature.Refusals;
import io.respool.feature.Statement;
import io.respool.net.Countdown;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Broadcasts;
import io.respool.stats.CloseReason;
import io.respool.tracking.Tracking;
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
final class Transaction implements ClientPart {
    private static final byte[] QUEUED = Resp.status("QUEUED");
    private static final byte[] DOOMED = Resp.error("EXECABORT Transaction discarded because of previous errors.");

    /** What a buffered command is taken to cost beside its bytes. */
    private static final int ENTRY_BYTES = 128;

    /**
     * A command in the transaction.
     *
     * @param local whether the proxy runs it, after Redis has run the others
     */
    record Queued(Command command, Request request, boolean local) {
        Statement statement() {
            return new Statement(command, request);
        }
    }

    /** A command that Redis has to judge, with its place among the unanswered and the database that it would run in. */
    private record Question(int index, int db, Queued entry) {}

    final Watching watching;
    final Tracking tracking;
    final Commits commits;

    private final Caller client;
    private @Nullable Request multi;
    private @Nullable List<Queued> queued;

    /** How many of the queued commands have been answered; -1 if not even the MULTI has. */
    private int answered;

    /** The database that the answered commands would leave selected. */
    private int db;

    private boolean doomed;
    private long queuedBytes;

    Transaction(Caller client, Watching watching, Tracking tracking, Commits commits) {
        this.client = client;
        this.watching = watching;
        this.tracking = tracking;
        this.commits = commits;
    }

    @Override
    public boolean seesEveryCommand() {
        return queued != null;
    }

    @Override
    public boolean joinsDeferred(Command command, Request request) {
        return takesUnseen(command, request) || endsUnanswered(command, request);
    }

    @Override
    public boolean takesUnchecked(Command command, Request request) {
        if (takesUnseen(command, request)) {
            queue(command, request, false);
        } else if (endsUnanswered(command, request)) {
            exec(command, request);
        } else {
            return false;
        }
        return true;
    }

    @Override
    public boolean takesChecked(Command command, Request request) {
        boolean queues = queued != null && inMulti(command) != Handler.InMulti.RUNS_AT_ONCE;
        if (queues) {
            queueLocal(command, request);
        }
        return queues;
    }

    @Override
    public String flags() {
        return (queued != null ? "x" : "") + (watching.isDirty() ? "d" : "");
    }

    @Override
    public void end(Runnable done) {
        discard();
        watching.endCommit();
        done.run();
    }

    int size() {
        return queued == null ? 0 : queued.size();
    }

    private Handler.InMulti inMulti(Command command) {
        return client.deployment().features().handlers().of(command).inMulti();
    }

    /** Whether the command is simply added, to be judged later by Redis or by {@link #answerDeferred}. */
    boolean takesUnseen(Command command, Request request) {
        if (queued == null || command.is("exec") || command.kind() == Kind.HTTP) {
            return false;
        }
        if (command.kind() == Kind.UNKNOWN) {
            return request.get(0).indexOf(0) < 0;
        }
        if (!command.exists() || !command.acceptsArgumentsOf(request)) {
            return true;
        }
        return inMulti(command) == Handler.InMulti.SENT_TO_REDIS
                && Refusals.of(client.deployment().settings(), command, request) == null
                && !coversCluster(command, request);
    }

    /** Whether EXEC can follow without the answers that were put off having been given. */
    boolean endsUnanswered(Command command, Request request) {
        return command.is("exec")
                && request.size() == 1
                && queued != null
                && answered < 0
                && !watching.isOn()
                && Exec.isPlain(client, queued);
    }

    private boolean coversCluster(Command command, Request request) {
        return client.deployment().upstreams().isCluster()
                && Keys.positions(command, request).length == 0
                && (command.is("info")
                        || Broadcasts.plan(client.deployment().router().topology(), command, request) != null);
    }

    void queue(Command command, Request request, boolean local) {
        Server server = client.deployment().server();
        long bytes = request.bytes().length + ENTRY_BYTES + (long) Long.BYTES * request.size();
        queuedBytes += bytes;
        client.account().charge(bytes);
        if (client.account().held() > client.deployment().settings().get(Settings.CLIENT_INPUT_LIMIT)) {
            client.refuseAndClose(
                    CloseReason.INPUT_LIMIT, "the transaction is larger than client-input-limit; none of it was sent");
        } else if (server.countsQueuedCommands() && queuedBytes > server.queryBufferBytes()) {
            client.refuseAndClose(
                    CloseReason.INPUT_LIMIT,
                    "the transaction is larger than Redis's client-query-buffer-limit; none of it was sent");
        } else if (queued != null) {
            queued.add(new Queued(
                    command,
                    command.kind() != Kind.LOCAL || !command.name().matches("b[lrz]\\w+|xread(group)?")
                            ? request
                            : unableToBlock(command, request),
                    local));
            client.state().queued = size();
            if (client.state().muted) {
                answerDeferred();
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
        if (inMulti(command) != Handler.InMulti.SERVED_AT_EXEC) {
            String where = coversCluster(command, request)
                    ? "a transaction, which runs on one node of the cluster"
                    : "a transaction";
            client.reject(
                    command, Resp.ownError("'" + command.name().replace('|', ' ') + "' is refused inside " + where));
        } else {
            queue(command, request, true);
            answered = size();
            client.reply(QUEUED);
        }
    }

    /** Gives the answers that were put off, and says whether there were any. */
    @Override
    public boolean answerDeferred() {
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
            client.state().queued = size();
        };
        List<Question> questions = questions(unanswered);
        if (questions.isEmpty()) {
            answer.run();
        } else {
            client.afterReplies(() -> judge(questions, refusals, client.await(answer)));
        }
        return true;
    }

    /** Finds the commands that are not known to be accepted, following the SELECTs among them. */
    private List<Question> questions(List<Queued> entries) {
        List<Question> questions = new ArrayList<>();
        for (int i = 0; i < entries.size(); i++) {
            Queued entry = entries.get(i);
            if (needsProbe(entry) || !client.state().verified().mayRun(db, entry.command(), entry.request())) {
                questions.add(new Question(i, db, entry));
            }
            boolean selects = entry.command().is("select") && isWellFormed(entry);
            Long selected = selects ? Resp.integerOrNull(entry.request().get(1)) : null;
            db = selected == null ? db : selected.intValue();
        }
        return questions;
    }

    /** Whether only Redis itself can say if it would queue the command. */
    private boolean needsProbe(Queued entry) {
        return !isWellFormed(entry) || mayBeRefusedForState();
    }

    /** A probe of a write would stall in a pause, and be redirected in a cluster. */
    private boolean mayBeRefusedForState() {
        Deployment deployment = client.deployment();
        return deployment.upstreams().expectsRefusals()
                && !deployment.upstreams().isCluster()
                && !deployment.peers().areWritesPaused(client.loop().now());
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

    private void judge(List<Question> questions, List<Optional<Reply>> refusals, Runnable done) {
        Login login = client.state().verified();
        Countdown verdicts = new Countdown(done);
        for (Question question : questions) {
            Runnable judged = verdicts.add();
            Consumer<Optional<Reply>> note = refusal -> {
                refusals.set(question.index(), refusal);
                judged.run();
            };
            ask(login, question.db(), question.entry(), refusal -> {
                if (refusal.filter(Rights::isNoSuchDatabase).isPresent()) {
                    // The SELECT that was queued before it will fail too.
                    client.loop().execute(() -> ask(login, client.state().db, question.entry(), note));
                } else {
                    note.accept(refusal);
                }
            });
        }
        verdicts.start();
    }

    private void ask(Login login, int database, Queued entry, Consumer<Optional<Reply>> callback) {
        if (needsProbe(entry)) {
            client.deployment().rights().probe(login, database, entry.command(), entry.request(), callback);
        } else {
            client.deployment().rights().check(login, database, entry.command(), entry.request(), callback);
        }
    }

    @Override
    public void rejected(Command command) {
        doomed |= queued != null;
        if (command.is("exec")) {
            discard();
        }
    }

    void command(Command command, Request request) {
        switch (command.name()) {
            case "multi" -> multi(request);
            case "watch" -> {
                if (queued != null) {
                    throw new CommandException("ERR WATCH inside MULTI is not allowed");
                }
                watching.watch(request.arguments(1));
            }
            case "unwatch" -> {
                watching.unwatch();
                client.reply(Resp.OK);
            }
            default -> exec(command, request);
        }
    }

    private void multi(Request request) {
        if (queued != null) {
            throw new CommandException("ERR MULTI calls can not be nested");
        }
        queued = new ArrayList<>();
        multi = request;
        client.state().queued = 0;
        answered = -1;
        db = client.state().db;
        doomed = false;
        if (client.state().muted) {
            answerDeferred();
        }
    }

    private void exec(Command command, Request request) {
        List<Queued> commands = queued;
        if (commands == null || multi == null) {
            throw new CommandException("ERR " + (command.is("exec") ? "EXEC" : "DISCARD") + " without MULTI");
        }
        if (command.is("discard")) {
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
                this,
                command,
                List.of(multi, request),
                commands,
                answered >= 0,
                watching.beginCommit(),
                watching.keys());
        discard();
        exec.run();
    }

    /** If the server would turn the EXEC itself away, that outranks the earlier errors. */
    private void abort(Command command, Request exec) {
        if (!mayBeRefusedForState()) {
            client.reply(DOOMED);
            return;
        }
        client.afterReplies(() -> client.deployment()
                .rights()
                .probe(
                        client.state().verified(),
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
        client.state().queued = -1;
        client.account().release(queuedBytes);
        queuedBytes = 0;
        watching.unwatch();
    }
}
