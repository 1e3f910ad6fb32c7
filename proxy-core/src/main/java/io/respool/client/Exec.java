package io.respool.client;

import io.respool.client.Transaction.Queued;
import io.respool.client.Transaction.Watched;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.push.Watches;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Slots;
import io.respool.upstream.Call;
import io.respool.upstream.Lane;
import io.respool.upstream.Lease;
import io.respool.upstream.Node;
import io.respool.upstream.Pool;
import io.respool.upstream.Session;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Commits one transaction, which goes to Redis whole.
 *
 * <p>With watched keys it leases a link and sets a real WATCH there, which guards from then on. The control connection
 * then confirms that nothing changed before, and only then is the transaction sent.
 */
final class Exec {
    private static final byte[] MULTI = Resp.command("MULTI");
    private static final byte[] EXEC = Resp.command("EXEC");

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
    private final int protocol;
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
        protocol = client.identity.protocol;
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
            client.transaction.endCommit();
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

    private List<byte[]> commands() {
        List<byte[]> parts = new ArrayList<>(isTracked() ? client.tracking.redirection() : List.of());
        parts.add(ends.get(0).bytes());
        forRedis.forEach(entry -> parts.add(entry.request().bytes()));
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
    private Reply outcome(List<Reply> all) {
        List<Reply> replies = isTracked() ? client.tracking.afterRedirection(all, reads) : all;
        Reply last = replies.get(replies.size() - 1);
        if (last.isError("ERR EXEC without MULTI")) {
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
        Consumer<Reply> finish = client.await(this::compose);
        if (watch == null && !selects()) {
            send(
                    replies -> {
                        finish.accept(outcome(replies));
                        return new byte[0];
                    },
                    () -> {});
            return;
        }

        if (watch != null && watch.isDirty()) {
            finish.accept(aborted());
            return;
        }
        client.forwarder.wrote(traits);
        Node node = client.services.router().topology().owner(slot);

        node.pool(client.loop)
                .lane(client.identity.session(), Pool.Traffic.COMMITS)
                .lease(
                        lease -> guard(lease, node, finish),
                        error -> finish.accept(
                                Reply.of(error).isError(Pool.NODE_LEFT) && watch != null
                                        ? aborted()
                                        : Reply.of(error)));
    }

    private boolean selects() {
        return forRedis.stream().anyMatch(entry -> entry.command().kind() == Kind.SELECT);
    }

    private Reply aborted() {
        return Reply.of(Resp.nullArray(protocol));
    }

    private void guard(Lease lease, Node node, Consumer<Reply> finish) {
        Watches.Watch current = watch;
        if (current == null) {
            commit(lease, finish);
            return;
        }
        if (current.isDirty()) {
            lease.release(false);
            finish.accept(aborted());
            return;
        }
        List<byte[]> commands = watchCommands(lease.session());
        boolean switches = commands.size() > 1;
        Runnable giveUp = () -> {
            // An empty transaction clears the WATCH even for a user who may not run UNWATCH.
            lease.send(Call.ignoring(MULTI, EXEC), 0);
            lease.release(switches);
        };
        lease.prepare(commands, replies -> {
            Reply failure = replies.stream().filter(Reply::isError).findFirst().orElse(null);
            if (failure != null) {
                giveUp.run();
                finish.accept(
                        failure.isPassingError() || Delivery.isRedirect(failure)
                                ? aborted()
                                : Reply.of(abortedBecause(failure.text())));
                return;
            }
            lease.resume();
            client.services
                    .hub()
                    .watches
                    .confirm(
                            current,
                            node,
                            unchanged -> client.loop.execute(() -> {
                                if (unchanged) {
                                    commit(lease, finish);
                                } else {
                                    giveUp.run();
                                    finish.accept(aborted());
                                }
                            }));
        });
        if (switches) {
            lease.suspend();
        }
    }

    /** Each key is watched as the user, and in the database, that its WATCH had. */
    private List<byte[]> watchCommands(Session session) {
        Map<Session, List<String>> groups = new LinkedHashMap<>();
        for (Watched key : watched) {
            groups.computeIfAbsent(
                            new Session(key.user(), key.db(), session.protocol(), session.noTouch()),
                            unused -> new ArrayList<>())
                    .add(key.key());
        }
        List<byte[]> commands = new ArrayList<>();
        groups.forEach((then, keys) -> {
            commands.addAll(change(session, then));
            commands.add(Resp.command("WATCH", keys));
            commands.addAll(change(then, session));
        });
        return commands;
    }

    private static List<byte[]> change(Session from, Session to) {
        List<byte[]> commands = new ArrayList<>();
        if (!to.credentials().sameAs(from.credentials())) {
            commands.add(to.credentials().auth());
        }
        if (to.db() != from.db()) {
            commands.add(Resp.command("SELECT", Integer.toString(to.db())));
        }
        return commands;
    }

    private void commit(Lease lease, Consumer<Reply> finish) {
        lease.send(
                new Call(commands(), replies -> {
                    boolean notRun = watch != null
                            && replies.get(replies.size() - 1).isError()
                            && replies.stream()
                                    .anyMatch(reply -> Delivery.isRedirect(reply) || reply.isError(Lease.NOT_SENT));
                    finish.accept(notRun ? aborted() : replies.get(0) == Reply.LOST ? Reply.LOST : outcome(replies));
                }),
                traits);
        lease.release(selects());
    }

    /** Writes EXEC's reply, running the proxy's own commands in their places. */
    private void compose(Reply outcome) {
        client.transaction.endCommit();
        if (outcome == Reply.LOST) {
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
