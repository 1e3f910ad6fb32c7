package io.respool.proxy;

import io.respool.activity.Census;
import io.respool.activity.PoolActivity;
import io.respool.activity.Problems;
import io.respool.activity.Usage;
import io.respool.client.LoopClients;
import io.respool.command.CommandTable;
import io.respool.config.Settings;
import io.respool.connection.Upstreams;
import io.respool.metrics.CloseReason;
import io.respool.metrics.Counters;
import io.respool.metrics.Totals;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.pool.Pool;
import io.respool.stats.ClientSelector;
import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/**
 * Collects one pool's snapshots and views by asking each loop in turn, so that the counters need no synchronisation.
 * Only {@link #health} may be called on a loop.
 */
final class Observer {
    private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(5);

    private final Pool pool;
    private final Upstreams upstreams;
    private final PoolActivity activity;
    private final String name;
    private final long startNanos;

    Observer(Pool pool) {
        this.pool = pool;
        upstreams = pool.deployment.upstreams();
        activity = pool.roster.activity;
        name = pool.settings().poolName();
        startNanos = now();
    }

    private long now() {
        return upstreams.homeLoop().nanos();
    }

    private void onEachLoop(Consumer<LoopClients> reader) {
        pool.roster.loops().forEach(clients -> on(clients.loop, () -> reader.accept(clients)));
    }

    private static void on(Loop loop, Runnable reader) {
        try {
            loop.platform.await(loop.ask(() -> {
                reader.run();
                return loop;
            }));
        } catch (RejectedExecutionException e) {
            // Its thread has ended, so its state can be read from here.
            reader.run();
        }
    }

    /** Never waits, and so cannot name the request that Redis is stuck on, as a snapshot does. */
    Health health(int clientLimit) {
        return health(clientLimit, new Census(name, Views.Query.of(0)));
    }

    private Health health(int clientLimit, Census census) {
        Problems problems = new Problems(name);
        for (Node node : nodes()) {
            problems.node(node.snapshot(), node.condition(), census.suspect(Problems.STALLED_MILLIS));
            problems.split(node.address().toString(), node.isSplit());
            problems.trackingFull(node.address().toString(), pool.tracking.tracker.full(node));
        }
        if (!pool.isConnected()) {
            problems.noPrimary(pool.deployment.router().problem());
        }
        problems.clients(pool.roster.admitted() >= clientLimit || activity.wasFull(now()));
        problems.memory(upstreams.homeLoop().subledger.share, now());
        problems.polling(pool.blocking.pollDelayMillis());
        problems.internalErrors(upstreams.homeLoop().errors);
        return problems.health();
    }

    private List<Node> nodes() {
        return pool.deployment.router().nodes().all().stream()
                .filter(node -> node.holdsData() && node.isOpened())
                .toList();
    }

    Snapshot snapshot(String state, boolean ready, String transport, int clientLimit) {
        // With no writes to be refused, only INFO shows a full server. The answer serves the next snapshot.
        nodes().stream().filter(Node::canFillUp).forEach(Node::lookCloser);
        Counters total = new Counters(CommandTable.CAPACITY);
        Census census = new Census(name, Views.Query.of(0));

        AtomicInteger tracked = new AtomicInteger();
        AtomicLong held = new AtomicLong();
        onEachLoop(clients -> {
            total.add(clients.loop.counters);
            clients.countIn(census);
            held.addAndGet(clients.heldBytes());
            tracked.addAndGet(pool.tracking.trackedKeys(clients.loop));
        });
        Loop home = upstreams.homeLoop();
        if (!upstreams.loops().contains(home)) {
            on(home, () -> total.add(home.counters));
        }

        Map<String, Long> closed = new LinkedHashMap<>();
        for (CloseReason reason : CloseReason.values()) {
            closed.put(reason.label(), total.closed(reason));
        }
        Snapshot.Clients clients = new Snapshot.Clients(
                census.byState().values().stream().mapToInt(Integer::intValue).sum(),
                clientLimit,
                total.accepted,
                census.byState(),
                closed,
                total.bytesIn,
                total.bytesOut,
                pool.transactions.watchedKeys(),
                tracked.get(),
                pool.pubsub.subscriptions(),
                pool.blocking.pollDelayMillis());
        Map<String, Long> certificates = new TreeMap<>();
        upstreams.tls().expiries().forEach((setting, expiry) -> certificates.put(setting, expiry.getEpochSecond()));
        long now = now();
        return new Snapshot(
                state,
                ready,
                TimeUnit.NANOSECONDS.toSeconds(now - startNanos),
                upstreams.loops().size(),
                transport,
                clients,
                commands(total),
                upstream(total),
                pool.cache.figures(),
                held.get(),
                pool.ledger.limit(),
                home.subledger.share.overflows(),
                health(clientLimit, census),
                home.errors.count(),
                upstreams.isPaused() ? TimeUnit.NANOSECONDS.toSeconds(now - activity.lastUnpausedNanos()) : 0,
                activity.users(census, now),
                activity.names(census, now),
                certificates,
                Map.of());
    }

    private Snapshot.Commands commands(Counters total) {
        CommandTable table = upstreams.server().commands();
        Map<String, Snapshot.Command> byName = new TreeMap<>();
        // Subcommands are counted under their command.
        total.forEachCommand((command, id) -> byName.merge(table.name(id).split("\\|", 2)[0], command, Totals::add));
        return new Snapshot.Commands(
                byName.values().stream().mapToLong(Snapshot.Command::calls).sum(),
                byName.values().stream().mapToLong(Snapshot.Command::errors).sum(),
                total.coalesced,
                byName);
    }

    private Snapshot.Upstream upstream(Counters total) {
        Map<String, Snapshot.ArmedKeys> armed = new TreeMap<>();
        on(upstreams.homeLoop(), () -> armed.putAll(pool.tracking.tracker.figures()));
        return new Snapshot.Upstream(
                upstreams.settings().get(Settings.UPSTREAM).toString(),
                upstreams.settings().get(Settings.BUDGET),
                pool.deployment.router().nodes().connections(),
                pool.deployment.router().nodes().peak(),
                total.inFlight,
                total.waiting,
                total.reconnects,
                total.redirects,
                total.batchCommands.snapshot(),
                nodes().stream()
                        .map(Node::snapshot)
                        .sorted(Comparator.comparing(Snapshot.Node::role).thenComparing(Snapshot.Node::address))
                        .toList(),
                armed);
    }

    Views views(Views.Query query) {
        // While someone is looking, even an idle node is asked often enough for its trouble to show at once.
        nodes().forEach(Node::lookCloser);
        Census census = new Census(name, query);
        onEachLoop(clients -> clients.countIn(census));
        long now = now();
        return new Views(
                        census.busiest(),
                        census.matching(),
                        activity.slowRequests(name),
                        activity.hotKeys(name, now),
                        await(pool.blocking.queues(query.rows()), List.of()).stream()
                                .map(queue -> queue.in(name))
                                .toList(),
                        groups(activity.users(census, now)),
                        groups(activity.names(census, now)),
                        activity.largeReplies(name))
                .page(query);
    }

    private List<Views.Group> groups(Map<String, Snapshot.Use> uses) {
        return uses.entrySet().stream()
                .map(entry -> new Views.Group(name, entry.getKey(), entry.getValue()))
                .toList();
    }

    /** Closes the clients that the selector picks, and gives their number. */
    int closeClients(ClientSelector which) {
        return await(pool.closeClients(client -> which.matches(Usage.who(client)), CloseReason.ADMIN), 0);
    }

    /** A loop that has stopped never answers, and has no clients to answer about. */
    private <T> T await(CompletableFuture<T> answer, T ifStopped) {
        return pool.platform.await(pool.platform.completeOnTimeout(answer, ifStopped, PATIENCE_NANOS));
    }
}
