package io.respool.transaction;

import io.respool.command.Command;
import io.respool.feature.Batch;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Features;
import io.respool.feature.Refusals;
import io.respool.feature.Statement;
import io.respool.link.Session;
import io.respool.link.Traits;
import io.respool.memory.Account;
import io.respool.node.Node;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Redirect;
import io.respool.route.Router;
import io.respool.route.Slots;
import io.respool.tracking.TrackedUnit;
import io.respool.transaction.VirtualWatches.Mark;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Sends one transaction to Redis whole, and makes the client's reply of Redis's. A plain one goes down the client's own
 * lane, and its reply streams. One with watched keys or a SELECT goes through a {@link Commit}. Confined to its client's loop.
 */
final class Exec implements Commit.Member, Sharing.Candidate {
    /** How often it may share a MULTI that is turned away. */
    private static final int SHARES = 2;

    private final Caller client;
    private final Deployment deployment;
    private final Transaction.Shared shared;
    private final Statement multi;
    private final Statement exec;
    private final List<Queued> queued;

    /** All the queued commands, and those of them that are not the proxy's own. */
    private final List<Statement> statements;

    private final List<Statement> forRedis;
    private final List<byte[]> body = new ArrayList<>();
    private final Transaction.Answers answers;
    private final @Nullable Watch watch;
    private final @Nullable TrackedUnit tracked;
    private final Session session;
    private final long arrivalNanos;
    private Consumer<Reply> onReply = reply -> {};
    private Runnable releasePushes = () -> {};
    private List<String> keysIfShared = List.of();
    private int sharesLeft = SHARES;
    private int traits = Traits.TRANSACTION;
    private int slot = Slots.NONE;
    private long chargedBytes;

    private boolean selects;
    private boolean real;
    private boolean committing;
    private Runnable onEnd = () -> {};

    /** It takes over the watch, and the charge for the queued commands. */
    Exec(Caller client, Transaction.Shared shared, Transaction.Open open, Statement exec, @Nullable Watch watch) {
        this.client = client;
        this.shared = shared;
        deployment = shared.deployment();
        this.exec = exec;
        this.watch = watch;
        multi = open.multi;
        queued = open.queued;
        answers = open.answers;
        chargedBytes = open.bytes;
        statements = new ArrayList<>(queued.size());
        forRedis = new ArrayList<>(queued.size());
        for (Queued entry : queued) {
            Statement statement = entry.statement();
            statements.add(statement);
            if (!entry.local()) {
                forRedis.add(statement);
                body.add(entry.request().bytes());
                selects |= entry.command().is("select");
            }
        }
        tracked = client.state().isTracking() || forRedis.size() < queued.size()
                ? shared.tracking().of(client).beginTransaction(statements)
                : null;
        session = client.state().session();
        arrivalNanos = client.loop().nanos();
    }

    /** Whether Redis's replies to these commands can go to the client unread. */
    static boolean isPlain(Caller client, Features features, List<Queued> queued) {
        for (Queued entry : queued) {
            if (entry.local()
                    || entry.command().is("select")
                    || features.editOf(entry.command(), entry.request()) != null) {
                return false;
            }
        }
        return !client.state().isTracking();
    }

    /** Runs the task once it holds nothing more. */
    void run(Runnable ended) {
        onEnd = ended;

        for (Statement entry : forRedis) {
            traits |= entry.command().traits() & ~Command.COALESCES;
            slot = Slots.join(slot, deployment.router().slot(entry.command(), entry.request()));
        }
        if (watch != null && deployment.router().routesByKey()) {
            slot = Slots.join(
                    slot,
                    deployment
                            .router()
                            .slot(watch.keys.stream().map(WatchedKey::name).toList()));
        }
        // The settings may have been reloaded since a command was queued.
        String refusal = null;
        for (int i = 0; refusal == null && i < queued.size(); i++) {
            refusal = Refusals.of(
                    deployment.settings(),
                    queued.get(i).command(),
                    queued.get(i).request());
        }
        if (slot == Slots.SEVERAL) {
            refuse(Slots.CROSS_SLOT);
        } else if (refusal != null && answers != Transaction.Answers.NONE) {
            refuse(Refusals.ofExec(Resp.OWN_ERROR + refusal));
        } else {
            deployment.features().beforeSending(client, statements, this::checkMulti);
        }
    }

    private void refuse(byte[] error) {
        answerQueued();
        client.reply(error);
        end();
    }

    /** Answers MULTI and the queued commands, if that was left to Redis but its replies will not be passed on. */
    private void answerQueued() {
        if (answers == Transaction.Answers.NONE) {
            client.reply(Resp.OK);
            queued.forEach(entry -> client.reply(Transaction.QUEUED));
        }
    }

    /** A client that sent EXEC before it had any answer would have met a refused MULTI in the same way directly. */
    private void checkMulti() {
        Node node = deployment.router().topology().owner(slot);
        if (answers != Transaction.Answers.AWAITED
                || (traits & (Command.WRITES | Command.SCRIPT | Command.MAY_REPLICATE)) == 0
                || mustAbort()
                || !shared.multiRight().canCheck(node)) {
            send();
            return;
        }
        client.sequence()
                .afterReplies(() -> shared.multiRight()
                        .check(
                                node,
                                session.credentials(),
                                client.sequence()
                                        .await(refusal -> refusal.ifPresentOrElse(
                                                error -> refuse(Refusals.ofExec(error.text())), this::send))));
    }

    private void send() {
        if (watch == null && isPlain(client, deployment.features(), queued) && !mayNeedSnapshot()) {
            sendPlain();
            return;
        }
        // It may have been plain when it came, before a subscriber did.
        answerQueued();
        client.sequence().afterReplies(() -> {
            releasePushes = client.replies().holdPushes();
            if (tracked == null) {
                sendAndCompose();
            } else {
                tracked.prepare(this::sendAndCompose);
            }
        });
    }

    /** The client's later commands need not wait for this one's reply. */
    private void sendPlain() {
        Runnable sent = () -> {
            end();
            followUp();
        };
        if (answers != Transaction.Answers.NONE) {
            sendBatch(
                    commands(),
                    List.of(exec.command()),
                    replies -> ExecReply.outcomeOf(replies).bytes(),
                    sent);
            return;
        }
        List<Command> shown = new ArrayList<>(forRedis.size() + 2);
        shown.add(multi.command());
        forRedis.forEach(entry -> shown.add(entry.command()));
        shown.add(exec.command());
        sendBatch(
                commands(),
                shown,
                replies -> Resp.concat(replies.stream().map(Reply::bytes).toList()),
                sent);
    }

    private void sendBatch(
            List<byte[]> commands, List<Command> shown, Function<List<Reply>, byte[]> merge, Runnable sent) {
        client.sending().send(new Batch(exec, slot, commands, traits(), shown, merge, forRedis), sent);
    }

    private void gather(List<byte[]> commands, Consumer<List<Reply>> callback) {
        sendBatch(
                commands,
                List.of(),
                replies -> {
                    callback.accept(replies);
                    return new byte[0];
                },
                () -> {});
    }

    private void sendAndCompose() {
        onReply = client.sequence().await(this::compose);
        if (!needsLease()) {
            gather(commands(), this::finish);
            return;
        }
        committing = true;
        // A commit joins the commands in one array, and the link copies that.
        charge(2L * Resp.length(body));
        client.state().wrote(traits, deployment);
        if (watch == null) {
            shared.commits().add(this);
            return;
        }
        watch.commit(session, (traits & Traits.PAUSABLE) != 0, lease -> {
            real = lease != null;
            if (lease != null) {
                shared.commits().commit(List.of(this), watch.node(), lease);
            } else if (mustAbort()) {
                abort();
            } else {
                keysIfShared = tracked == null ? Sharing.keysTouched(forRedis, watch.keys.size()) : List.of();
                shared.commits().add(this);
            }
        });
    }

    /** Whether a write pause keeps back its commit. A plain transaction waits in its lane instead. */
    boolean isPaused() {
        return committing
                && (traits & Traits.PAUSABLE) != 0
                && deployment.router().topology().owner(slot).areWritesPaused();
    }

    private boolean needsLease() {
        return watch != null || selects();
    }

    @Override
    public List<String> keysIfShared() {
        return sharesLeft > 0 ? keysIfShared : List.of();
    }

    int slot() {
        return slot;
    }

    int traits() {
        return traits | (tracked == null ? 0 : tracked.traits());
    }

    Mark mark() {
        return Objects.requireNonNull(watch).mark();
    }

    boolean isCutOff() {
        return client.lifetime().isCutOff();
    }

    boolean hasLeft() {
        return client.lifetime().isGone();
    }

    Account account() {
        return client.account();
    }

    private void charge(long bytes) {
        chargedBytes += bytes;
        client.account().charge(bytes);
    }

    @Override
    public Session session() {
        return session;
    }

    @Override
    public Collection<WatchedKey> keysToWatch() {
        return watch == null || real ? List.of() : watch.keys;
    }

    @Override
    public boolean isWatched() {
        return watch != null;
    }

    @Override
    public boolean mustAbort() {
        return client.lifetime().isCutOff() || (watch != null && watch.isDirty());
    }

    @Override
    public boolean selects() {
        return selects;
    }

    @Override
    public List<byte[]> body() {
        return body;
    }

    @Override
    public List<byte[]> commands() {
        List<byte[]> commands = tracked == null ? new ArrayList<>(body.size() + 2) : new ArrayList<>(tracked.prelude());
        commands.add(multi.request().bytes());
        commands.addAll(body);
        commands.add(exec.request().bytes());
        return commands;
    }

    @Override
    public void abort() {
        onReply.accept(Reply.of(Resp.nullArray(session.protocol())));
    }

    @Override
    public void fail(Reply error) {
        onReply.accept(error);
    }

    @Override
    public void retry(Commit.Retry why) {
        Router router = deployment.router();
        if (hasLeft()) {
            abort();
        } else if (why != Commit.Retry.REDIRECTED) {
            // Each member is soon on its own, so that one cannot hold up the rest.
            sharesLeft = why == Commit.Retry.REFUSED_TOGETHER ? 0 : sharesLeft - 1;
            shared.commits().add(this);
        } else if (router.mayWait(arrivalNanos)) {
            router.requestRefresh();
            client.loop().after(Router.RETRY_NANOS, () -> shared.commits().add(this));
        } else {
            fail(Redirect.untaken(slot));
        }
    }

    @Override
    public void finish(List<Reply> all) {
        List<Reply> replies = tracked == null ? all : tracked.answered(all);
        // The reply is kept until it has been composed, in an array of up to twice its size.
        charge(2L * replies.get(replies.size() - 1).length());
        if (mayNeedSnapshot()
                && replies.stream().anyMatch(reply -> Refusal.of(reply) == Refusal.OOM)
                && !replies.get(0).isError()) {
            client.loop()
                    .execute(() -> gather(
                            Snapshots.commands(forRedis),
                            again -> onReply.accept(
                                    Snapshots.outcome(again).orElseGet(() -> ExecReply.outcomeOf(replies)))));
        } else {
            onReply.accept(ExecReply.outcomeOf(replies));
        }
    }

    private boolean mayNeedSnapshot() {
        return answers == Transaction.Answers.AWAITED
                && deployment.upstreams().expectsRefusals()
                && watch == null
                && tracked == null
                && Snapshots.canReplace(forRedis);
    }

    private void compose(Reply reply) {
        if (needsLease()) {
            client.replies().served(exec, forRedis, reply.isLost());
        }
        if (reply.isLost()) {
            end();
            client.lifetime().lose();
        } else if (reply.isAggregate()) {
            new ExecReply(client, deployment, queued, reply, () -> {
                        end();
                        followUp();
                    })
                    .start();
        } else {
            client.reply(reply.bytes());
            end();
            if (tracked != null) {
                tracked.notRun();
            }
        }
    }

    private void followUp() {
        deployment.features().sent(client, forRedis, true);
    }

    /** Lets go of all that it holds. If a commit still waits for it, it aborts. */
    void end() {
        if (watch != null) {
            watch.end();
        }
        if (tracked != null) {
            tracked.end();
        }
        releasePushes.run();
        client.account().release(chargedBytes);
        chargedBytes = 0;
        onEnd.run();
    }
}
