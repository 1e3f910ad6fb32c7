package io.respool.client;

import io.respool.client.Transaction.Queued;
import io.respool.client.Watching.Watched;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.push.Watches;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Slots;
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

    private final Client client;
    private final Command exec;

    /** The client's MULTI and EXEC. */
    private final List<Request> ends;

    private final List<Queued> queued;
    private final List<Queued> forRedis;
    private final boolean answered;
    private final Watches.@Nullable Watch watch;
    private final Set<Watched> watched;
    private final Effects effects;
    private final Session session;
    private final long arrivalNanos = System.nanoTime();
    private final List<String> keys = new ArrayList<>();
    private Consumer<Reply> finish = outcome -> {};
    private int sharesLeft;
    private int traits = Lane.TRANSACTION;
    private int slot = Slots.NONE;
    private List<String> reads = List.of();

    /** If the commands have not been answered, the client gets all of Redis's replies instead of only the last. */
    Exec(
            Client client,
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
        effects = new Effects(client);
        session = client.identity.session();
    }

    /** Whether Redis's replies to these commands can go to the client unread. */
    static boolean isPlain(Client client, List<Queued> queued) {
        for (Queued entry : queued) {
            if (entry.local()
                    || entry.command().kind() == Kind.SELECT
                    || client.pubsub.countCorrection(entry.command(), entry.request()) != null) {
                return false;
            }
        }
        return !client.tracking.isOn();
    }

    static byte[] abortedBecause(String error) {
        return Resp.error("EXECABORT Transaction discarded because of: " + error);
    }

    void run() {
        for (Queued entry : forRedis) {
            traits |= entry.command().traits() & ~Command.COALESCES;
            if (client.services.upstreams().isCluster()) {
                slot = Slots.join(slot, Slots.of(entry.request(), Keys.positions(entry.command(), entry.request())));
            }
        }
        if (client.services.upstreams().isCluster()) {
            slot = Slots.join(slot, Slots.of(watched.stream().map(Watched::key).toList()));
        }
        if (slot == Slots.SEVERAL) {
            client.watching.endCommit();
            if (!answered) {
                client.reply(Resp.OK);
                queued.forEach(entry -> client.reply(Resp.status("QUEUED")));
            }
            client.reply(Slots.CROSS_SLOT);
        } else if (watch == null && isPlain(client, queued)) {
            sendPlain();
        } else {
            reads = client.tracking.keysRead(forRedis);
            if (!client.services.upstreams().isCluster()
                    && forRedis.stream().anyMatch(entry -> client.tracking.tracks(entry.command()))) {
                traits |= Lane.TRACKS;
            }
            client.afterReplies(() -> {
                client.output.holdPushes();
                client.tracking.arm(isTracked() ? List.of() : reads, this::sendAndCompose);
            });
        }
    }

    /** Whether its data connection tracks its reads. */
    private boolean isTracked() {
        return (traits & Lane.TRACKS) != 0;
    }

    List<byte[]> commands() {
        List<byte[]> parts = new ArrayList<>(isTracked() ? client.tracking.redirection() : List.of());
        parts.add(ends.get(0).bytes());
        parts.addAll(body());
        parts.add(ends.get(1).bytes());
        return parts;
    }

    private void followUp() {
        forRedis.forEach(entry -> effects.add(entry.command(), entry.request()));
        effects.apply();
    }

    /** The client's later commands need not wait for this one's reply. */
    private void sendPlain() {
        if (!answered && !client.forwarder.routesEach()) {
            List<Command> commands = new ArrayList<>(forRedis.size() + 2);
            commands.add(client.services.upstreams().server().commands().get(ends.get(0)));
            forRedis.forEach(entry -> commands.add(entry.command()));
            commands.add(exec);
            client.forwarder.sendRun(commands, Resp.concat(commands()), Lane.TRANSACTION, this::followUp);
        } else {
            send(
                    replies -> answered
                            ? outcome(replies).bytes()
                            : Resp.concat(replies.stream().map(Reply::bytes).toList()),
                    this::followUp);
        }
    }

    private void send(Function<List<Reply>, byte[]> merge, Runnable sent) {
        List<byte[]> commands = commands();
        Delivery.Parcel parcel = new Delivery.Parcel(slot, Resp.concat(commands), commands.size(), traits);
        client.forwarder.send(exec, List.of(new Forwarder.Target(parcel, null)), true, merge, sent);
    }

    /** EXEC's reply for a client that was told QUEUED, although Redis may since have refused to queue. */
    Reply outcome(List<Reply> all) {
        List<Reply> replies = isTracked() ? client.tracking.afterRedirection(all, reads) : all;
        Reply last = replies.get(replies.size() - 1);
        if (last.isError(MULTI_REFUSED)) {
            return Reply.error(Resp.OWN_ERROR + "Redis refused MULTI, so the commands ran outside a transaction: "
                    + replies.get(0).text());
        }
        Reply refusal = replies.stream().filter(Reply::isError).findFirst().orElse(last);
        return (last.isError("EXECABORT") && refusal != last) || last.isError("BUSY ")
                ? Reply.of(abortedBecause(refusal.text()))
                : last;
    }

    private void sendAndCompose() {
        if (isTracked()) {
            client.tracking.rememberRedirected(reads, traits);
        } else {
            client.tracking.remember(reads);
        }
        if ((traits & Command.WRITES) != 0) {
            client.tracking.writing(new OwnWrites(client, forRedis));
        }
        finish = client.await(this::compose);
        if (watch == null && !selects()) {
            send(
                    replies -> {
                        client.tracking.answered(reads);
                        finish(outcome(replies));
                        return new byte[0];
                    },
                    () -> {});
        } else if (isDirty()) {
            abort();
        } else {
            client.blocking.wrote(traits);
            findKeys();
            client.worker.commits.add(this);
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
        return forRedis.stream().anyMatch(entry -> entry.command().kind() == Kind.SELECT);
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
        client.watching.endCommit();
        if (outcome.isLost()) {
            client.lose();
            return;
        }
        if (!outcome.isAggregate()) {
            client.reply(outcome.bytes());
            client.output.releasePushes();
            client.tracking.written();
            return;
        }
        client.reply(Resp.header('*', queued.size()));
        Iterator<Reply> results = outcome.elements().iterator();
        for (Queued entry : queued) {
            Reply result = entry.local() ? null : results.next();
            client.then(() -> {
                if (result == null) {
                    client.dispatcher.execute(entry.command(), entry.request(), true);
                } else {
                    client.reply(applied(entry, result));
                }
            });
        }
        client.then(client.output::releasePushes);
        client.then(this::followUp);
    }

    private byte[] applied(Queued entry, Reply result) {
        if (entry.command().kind() == Kind.SELECT && !result.isError()) {
            client.identity.db = Objects.requireNonNull(
                            Resp.integerOrNull(entry.request().get(1)))
                    .intValue();
        }
        Function<Reply, byte[]> correction = client.pubsub.countCorrection(entry.command(), entry.request());
        return correction == null ? result.bytes() : correction.apply(result);
    }
}
