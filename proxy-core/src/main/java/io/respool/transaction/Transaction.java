package io.respool.transaction;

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
import io.respool.metrics.CloseReason;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.tracking.TrackingFeature;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One client's MULTI and WATCH. Commands are buffered until EXEC. Their answers are put off while more input is at hand,
 * so that a transaction that arrives in one piece can be sent as it is and get Redis's own answers. Confined to its client's loop.
 */
final class Transaction implements ClientPart {
    static final byte[] QUEUED = Resp.status("QUEUED");
    private static final byte[] DOOMED = Resp.error("EXECABORT Transaction discarded because of previous errors.");

    /** What the transactions of one loop share. */
    record Shared(
            Deployment deployment,
            LeaseHolders holders,
            Commits commits,
            MultiRight multiRight,
            TrackingFeature tracking) {}

    /** Who answers MULTI and the queued commands. */
    enum Answers {
        /** Nobody has yet, so Redis can. */
        NONE,
        /** The proxy has, but only when the EXEC had arrived. */
        UNREAD,
        /** The proxy has, before the EXEC arrived. */
        AWAITED
    }

    /** A transaction between its MULTI and its EXEC. */
    static final class Open {
        final Statement multi;
        final QueueCheck check;
        final List<Queued> queued = new ArrayList<>();
        List<Queued> unanswered = new ArrayList<>();
        Answers answers = Answers.NONE;
        long bytes;
        boolean execArrived;
        boolean doomed;

        Open(Statement multi, QueueCheck check) {
            this.multi = multi;
            this.check = check;
        }
    }

    private final Caller client;
    private final Shared shared;
    private final Watch.Patience patience = new Watch.Patience();
    private @Nullable Open open;
    private @Nullable Watch watch;
    private @Nullable Exec running;

    Transaction(Caller client, Shared shared) {
        this.client = client;
        this.shared = shared;
    }

    @Override
    public boolean seesEveryCommand() {
        return open != null;
    }

    @Override
    public boolean joinsDeferred(Command command, Request request) {
        if (open != null && command.is("exec")) {
            open.execArrived = true;
        }
        return isForRedis(command, request) || endsUnanswered(command, request);
    }

    @Override
    public boolean takesUnchecked(Command command, Request request) {
        if (open != null && isForRedis(command, request)) {
            add(open, open.unanswered, new Queued(command, unableToBlock(command, request), false));
            answerIfMuted();
        } else if (open != null && endsUnanswered(command, request)) {
            open.queued.addAll(open.unanswered);
            exec(command, request);
        } else {
            return false;
        }
        return true;
    }

    @Override
    public boolean takesChecked(Command command, Request request) {
        if (open == null || inMulti(command) == Handler.InMulti.RUNS_AT_ONCE) {
            return false;
        }
        if (inMulti(command) == Handler.InMulti.SERVED_AT_EXEC) {
            add(open, open.queued, new Queued(command, request, true));
            client.reply(QUEUED);
        } else {
            String where = coversCluster(command, request)
                    ? "a transaction, which runs on one node of the cluster"
                    : "a transaction";
            client.dispatch()
                    .reject(
                            command,
                            Resp.ownError("'" + command.name().replace('|', ' ') + "' is refused inside " + where));
        }
        return true;
    }

    private Handler.InMulti inMulti(Command command) {
        return shared.deployment.features().handlers().of(command).inMulti();
    }

    /** Whether the command is simply added, to be judged later by Redis or by {@link #answerDeferred}. */
    private boolean isForRedis(Command command, Request request) {
        if (open == null || command.is("exec") || command.kind() == Kind.HTTP) {
            return false;
        }
        if (command.kind() == Kind.UNKNOWN) {
            return request.get(0).indexOf(0) < 0;
        }
        if (!command.exists() || !command.acceptsArgumentsOf(request)) {
            return true;
        }
        return inMulti(command) == Handler.InMulti.SENT_TO_REDIS
                && Refusals.of(shared.deployment.settings(), command, request) == null
                && !coversCluster(command, request);
    }

    /** Whether this is an EXEC that can be sent although no command has been answered. */
    private boolean endsUnanswered(Command command, Request request) {
        return command.is("exec")
                && request.size() == 1
                && open != null
                && open.answers == Answers.NONE
                && watch == null
                && Exec.isPlain(client, shared.deployment.features(), open.unanswered);
    }

    private boolean coversCluster(Command command, Request request) {
        return shared.deployment.router().routesByKey()
                && Keys.positions(command, request).length == 0
                && !(QueueCheck.isNoSuchSubcommand(command)
                        && shared.deployment.server().release().hasSubcommands())
                && (command.is("info")
                        || shared.deployment.router().broadcasts().needsPlan(command, request));
    }

    private void add(Open transaction, List<Queued> list, Queued entry) {
        Server server = shared.deployment.server();
        transaction.bytes += entry.cost();
        client.account().charge(entry.cost());
        if (client.account().held() > shared.deployment.settings().get(Settings.CLIENT_INPUT_LIMIT)) {
            client.lifetime()
                    .refuseAndClose(
                            CloseReason.INPUT_LIMIT,
                            "the transaction is larger than client-input-limit; none of it was sent");
        } else if (server.release().countsQueuedCommands() && transaction.bytes > server.queryBufferBytes()) {
            client.lifetime()
                    .refuseAndClose(
                            CloseReason.INPUT_LIMIT,
                            "the transaction is larger than Redis's client-query-buffer-limit; none of it was sent");
        } else {
            list.add(entry);
            client.state().queued++;
        }
    }

    /** Inside EXEC nothing blocks. This is for the case that Redis refuses the MULTI and runs the rest regardless. */
    private static Request unableToBlock(Command command, Request request) {
        if (!BlockingCommand.NAMES.contains(command.name())
                || !command.exists()
                || !command.acceptsArgumentsOf(request)) {
            return request;
        }
        try {
            BlockingCommand blocking = BlockingCommand.parse(command, request);
            return blocking == null ? request : blocking.withTimeout("1");
        } catch (CommandException e) {
            return request;
        }
    }

    /** Whether a reply is muted is known only while its command is the current one. */
    private void answerIfMuted() {
        if (client.state().muted) {
            answerDeferred();
        }
    }

    @Override
    public boolean answerDeferred() {
        Open transaction = open;
        if (transaction == null || (transaction.answers != Answers.NONE && transaction.unanswered.isEmpty())) {
            return false;
        }
        if (transaction.answers == Answers.NONE) {
            transaction.answers = transaction.execArrived ? Answers.UNREAD : Answers.AWAITED;
            client.reply(Resp.OK);
        }
        List<Queued> entries = transaction.unanswered;
        transaction.unanswered = new ArrayList<>();
        transaction.check.judge(entries, (entry, refusal) -> {
            if (refusal.isEmpty()) {
                transaction.queued.add(entry);
            } else {
                transaction.doomed = true;
                client.state().queued--;
            }
            client.reply(refusal.map(Reply::bytes).orElse(QUEUED));
        });
        return true;
    }

    @Override
    public void rejected(Command command) {
        if (command.is("exec")) {
            forget();
        } else if (open != null) {
            open.doomed = true;
        }
    }

    void multi(Command command, Request request) {
        if (open != null) {
            throw new CommandException("ERR MULTI calls can not be nested");
        }
        open = new Open(new Statement(command, request), new QueueCheck(client, shared.deployment));
        client.state().queued = 0;
        answerIfMuted();
    }

    void watch(Request request) {
        if (open != null) {
            throw new CommandException("ERR WATCH inside MULTI is not allowed");
        }
        watch = watch == null ? new Watch(client, shared.deployment.router(), shared.holders, patience) : watch;
        watch.add(request.arguments(1));
    }

    void unwatch() {
        forget();
        client.reply(Resp.OK);
    }

    void discard() {
        if (open == null) {
            throw new CommandException("ERR DISCARD without MULTI");
        }
        unwatch();
    }

    void exec(Command command, Request request) {
        Open transaction = open;
        if (transaction == null) {
            throw new CommandException("ERR EXEC without MULTI");
        }
        Statement exec = new Statement(command, request);
        if (transaction.doomed) {
            forget();
            transaction.check.judgeExec(
                    exec, refusal -> client.reply(refusal.map(Reply::bytes).orElse(DOOMED)));
            return;
        }
        Exec sending = new Exec(client, shared, transaction, exec, watch);
        running = sending;
        open = null;
        watch = null;
        forget();
        sending.run(() -> running = null);
    }

    /** Forgets the transaction and the watched keys. */
    private void forget() {
        if (open != null) {
            client.account().release(open.bytes);
            open = null;
        }
        if (watch != null) {
            watch.end();
            watch = null;
        }
        client.state().queued = -1;
        client.state().watchedKeys = 0;
    }

    @Override
    public String flags() {
        return (open != null ? "x" : "") + (watch != null && watch.isDirty() ? "d" : "");
    }

    @Override
    public boolean holdsPausedWrite() {
        return running != null && running.isPaused();
    }

    @Override
    public void end(Runnable done) {
        forget();
        if (running != null) {
            running.end();
        }
        done.run();
    }
}
