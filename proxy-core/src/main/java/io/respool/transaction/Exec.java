package io.respool.transaction;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.feature.Batch;
import io.respool.feature.Caller;
import io.respool.feature.Refusals;
import io.respool.feature.Statement;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Slots;
import io.respool.tracking.Tracking;
import io.respool.transaction.Transaction.Queued;
import io.respool.transaction.Watching.Watched;
import io.respool.upstream.Lane;
import io.respool.upstream.Session;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Sends one transaction to Redis whole, and makes the client's reply of Redis's. Watched keys take it through a {@link Commit}. */
final class Exec {
    /** What EXEC says if Redis refused the MULTI, and so ran the commands one by one. */
    static final String MULTI_REFUSED = "ERR EXEC without MULTI";

    private static final int SHARES = 2;
    private static final int LARGEST_SHARED_BYTES = 2048;

    private final Caller client;
    private final Watching watching;
    private final Tracking tracking;
    private final Commits commits;
    private final Command exec;

    /** The client's MULTI and EXEC. */
    private final List<Request> ends;

    private final List<Queued> queued;
    private final List<Queued> forRedis;
    private final boolean answered;
    private final Watches.@Nullable Watch watch;
    private final Set<Watched> watched;

    private final Session session;
    private final long arrivalNanos = System.nanoTime();
    private final List<String> keys = new ArrayList<>();
    private Consumer<Reply> finish = outcome -> {};
    private Runnable releasePushes = () -> {};
    private int sharesLeft;
    private int traits = Lane.TRANSACTION;
    private int slot = Slots.NONE;
    private List<String> reads = List.of();

    /** If the commands have not been answered, the client gets all of Redis's replies instead of only the last. */
    Exec(
            Caller client,
            Transaction transaction,
            Command exec,
            List<Request> ends,
            List<Queued> queued,
            boolean answered,
            Watches.@Nullable Watch watch,
            Set<Watched> watched) {
        this.client = client;
        this.exec = exec;
        this.ends = ends;
        this.queued = queued;
        this.answered = answered;
        this.watch = watch;
        this.watched = watched;
        forRedis = answered ? queued.stream().filter(entry -> !entry.local()).toList() : queued;
        watching = transaction.watching;
        tracking = transaction.tracking;
        commits = transaction.commits;
        session = client.state().session();
    }

    /** Whether Redis's replies to these commands can go to the client unread. */
    static boolean isPlain(Caller client, List<Queued> queued) {
        for (Queued entry : queued) {
            if (entry.local()
                    || entry.command().is("select")
                    || client.deployment().features().editOf(entry.command(), entry.request()) != null) {
                return false;
            }
        }
        return !client.state().isTracking();
    }

    private List<Statement> statements() {
        return forRedis.stream().map(Queued::statement).toList();
    }

    void run() {
        for (Queued entry : forRedis) {
            traits |= entry.command().traits() & ~Command.COALESCES;
            if (client.deployment().upstreams().isCluster()) {
                slot = Slots.join(slot, Slots.of(entry.request(), Keys.positions(entry.command(), entry.request())));
            }
        }
        if (client.deployment().upstreams().isCluster()) {
            slot = Slots.join(slot, Slots.of(watched.stream().map(Watched::key).toList()));
        }
        if (slot == Slots.SEVERAL) {
            watching.endCommit();
            if (!answered) {
                client.reply(Resp.OK);
                queued.forEach(entry -> client.reply(Resp.status("QUEUED")));
            }
            client.reply(Slots.CROSS_SLOT);
        } else if (watch == null && isPlain(client, queued)) {
            sendPlain();
        } else {
            reads = tracking.keysRead(statements());
            if (!client.deployment().upstreams().isCluster()
                    && forRedis.stream().anyMatch(entry -> tracking.tracks(entry.command()))) {
                traits |= Lane.TRACKS;
            }
            client.afterReplies(() -> {
                releasePushes = client.pushes().hold();
                tracking.arm(isTracked() ? List.of() : reads, this::sendAndCompose);
            });
        }
    }

    /** Whether its data connection tracks its reads. */
    private boolean isTracked() {
        return (traits & Lane.TRACKS) != 0;
    }

    List<byte[]> commands() {
        List<byte[]> parts = new ArrayList<>(isTracked() ? tracking.redirection() : List.of());
        parts.add(ends.get(0).bytes());
        parts.addAll(body());
        parts.add(ends.get(1).bytes());
        return parts;
    }

    private void followUp() {
        client.deployment().features().sent(client, statements(), true);
    }

    /** The client's later commands need not wait for this one's reply. */
    private void sendPlain() {
        if (answered) {
            send(List.of(exec), replies -> outcome(replies).bytes(), this::followUp);
            return;
        }
        List<Command> shown = new ArrayList<>(forRedis.size() + 2);
        shown.add(client.deployment().server().commands().get(ends.get(0)));
        forRedis.forEach(entry -> shown.add(entry.command()));
        shown.add(exec);
        send(shown, replies -> Resp.concat(replies.stream().map(Reply::bytes).toList()), this::followUp);
    }

    private void send(List<Command> shown, Function<List<Reply>, byte[]> merge, Runnable sent) {
        client.send(new Batch(new Statement(exec, ends.get(1)), slot, commands(), traits, shown, merge), sent);
    }

    /** EXEC's reply for a client that was told QUEUED, although Redis may since have refused to queue. */
    Reply outcome(List<Reply> all) {
        List<Reply> replies = isTracked() ? tracking.afterRedirection(all, reads) : all;
        Reply last = replies.get(replies.size() - 1);
        if (last.isError(MULTI_REFUSED)) {
            return Reply.error(Resp.OWN_ERROR + "Redis refused MULTI, so the commands ran outside a transaction: "
                    + replies.get(0).text());
        }
        Reply refusal = replies.stream().filter(Reply::isError).findFirst().orElse(last);
        return (last.isError("EXECABORT") && refusal != last) || last.isError("BUSY ")
                ? Reply.of(Refusals.ofExec(refusal.text()))
                : last;
    }

    private void sendAndCompose() {
        if (isTracked()) {
            tracking.rememberRedirected(reads, traits);
        } else {
            tracking.remember(reads);
        }
        if ((traits & Command.WRITES) != 0) {
            tracking.writing(statements());
        }
        finish = client.await(this::compose);
        if (watch == null && !selects()) {
            send(
                    List.of(),
                    replies -> {
                        tracking.answered(reads);
                        finish(outcome(replies));
                        return new byte[0];
                    },
                    () -> {});
        } else if (isDirty()) {
            abort();
        } else {
            client.state().wrote(traits, client.deployment());
            findKeys();
            commits.add(this);
        }
    }

    Session session() {
        return session;
    }

    int slot() {
        return slot;
    }

    long arrivalNanos() {
        return arrivalNanos;
    }

    int traits() {
        return traits;
    }

    Watches.Watch watch() {
        return Objects.requireNonNull(watch);
    }

    Set<Watched> watched() {
        return watched;
    }

    boolean isDirty() {
        return watch != null && watch.isDirty();
    }

    boolean selects() {
        return forRedis.stream().anyMatch(entry -> entry.command().is("select"));
    }

    /** The commands between MULTI and EXEC. */
    List<byte[]> body() {
        return forRedis.stream().map(entry -> entry.request().bytes()).toList();
    }

    /** The keys that its commands name. */
    List<String> keys() {
        return keys;
    }

    /** Whether it is small, and touches no key that it does not name. */
    boolean mayShare() {
        return sharesLeft > 0;
    }

    /** A commit that it shared was turned away. Each member is soon on its own, so that one cannot hold up the rest. */
    void noteSharedFailure(boolean forGood) {
        sharesLeft = forGood ? 0 : sharesLeft - 1;
    }

    private void findKeys() {
        long bytes = 0;
        boolean named = !watched.isEmpty() && (traits & (Command.FENCED | Command.SPECIAL | Lane.TRACKS)) == 0;
        for (Queued entry : forRedis) {
            List<String> own = Keys.of(entry.command(), entry.request());
            named &= entry.command().kind() == Kind.PLAIN && !own.isEmpty();
            bytes += entry.request().bytes().length;
            keys.addAll(own);
        }
        sharesLeft = named && bytes <= LARGEST_SHARED_BYTES ? SHARES : 0;
    }

    void abort() {
        finish(Reply.of(Resp.nullArray(session.protocol())));
    }

    void finish(Reply outcome) {
        finish.accept(outcome);
    }

    /** Writes EXEC's reply, running the proxy's own commands in their places. */
    private void compose(Reply outcome) {
        watching.endCommit();
        if (outcome.isLost()) {
            client.lose();
            return;
        }
        if (!outcome.isAggregate()) {
            client.reply(outcome.bytes());
            releasePushes.run();
            tracking.written();
            return;
        }
        client.reply(Resp.header('*', queued.size()));
        client.state().inExec = true;
        Iterator<Reply> results = outcome.elements().iterator();
        for (Queued entry : queued) {
            Reply result = entry.local() ? null : results.next();
            client.then(() -> {
                if (result == null) {
                    client.execute(entry.command(), entry.request());
                } else {
                    client.reply(applied(entry, result));
                }
            });
        }
        client.then(() -> client.state().inExec = false);
        client.then(releasePushes);
        client.then(this::followUp);
    }

    private byte[] applied(Queued entry, Reply result) {
        if (entry.command().is("select") && !result.isError()) {
            client.state().db = Objects.requireNonNull(
                            Resp.integerOrNull(entry.request().get(1)))
                    .intValue();
        }
        Function<Reply, byte[]> correction = client.deployment().features().editOf(entry.command(), entry.request());
        return correction == null ? result.bytes() : correction.apply(result);
    }
}
