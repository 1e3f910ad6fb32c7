package io.respool.proxy;

import io.respool.client.LoopClients;
import io.respool.command.CommandTable;
import io.respool.config.Settings;
import io.respool.pool.Pool;
import io.respool.stats.CloseReason;
import io.respool.stats.Counters;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import io.respool.upstream.Node;
import io.respool.upstream.Upstreams;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** Collects snapshots and views by asking each loop in turn, so that the counters need no synchronisation. */
final class Observer {
    private static final List<String> STATES =
            List.of("idle", "active", "transaction", "blocked", "subscribed", "monitor");

    private final Pool pool;
    private final long startNanos = System.nanoTime();

    Observer(Pool pool) {
        this.pool = pool;
    }

    private void onEachWorker(Consumer<LoopClients> reader) {
        for (LoopClients worker : pool.roster.loops()) {
            try {
                worker.loop
                        .ask(() -> {
                            reader.accept(worker);
                            return worker;
                        })
                        .join();
            } catch (RejectedExecutionException e) {
                // Its thread has ended, so its state can be read from here.
                reader.accept(worker);
            }
        }
    }

    Snapshot snapshot(String state, boolean ready, String transport, int clientLimit) {
        Counters total = new Counters(CommandTable.CAPACITY);
        Map<String, Integer> byState = new LinkedHashMap<>();
        STATES.forEach(name -> byState.put(name, 0));
        int[] watchedAndTracked = new int[2];
        AtomicLong held = new AtomicLong();
        onEachWorker(worker -> {
            total.add(worker.loop.counters);
            held.addAndGet(worker.heldBytes());
            worker.countByState().forEach((name, count) -> byState.merge(name, count, Integer::sum));
            watchedAndTracked[0] += worker.loop.index == 0 ? pool.transactions.watchedKeys() : 0;
            watchedAndTracked[1] += pool.tracking.trackedKeys(worker.loop);
        });
        Map<String, Long> closed = new LinkedHashMap<>();
        for (CloseReason reason : CloseReason.values()) {
            closed.put(reason.label(), total.closed[closed.size()]);
        }
        Upstreams upstreams = pool.deployment.upstreams();
        Snapshot.Clients clients = new Snapshot.Clients(
                byState.values().stream().mapToInt(Integer::intValue).sum(),
                clientLimit,
                total.accepted,
                byState,
                closed,
                total.bytesIn,
                total.bytesOut,
                watchedAndTracked[0],
                watchedAndTracked[1],
                pool.pubsub.subscriptions());
        return new Snapshot(
                state,
                ready,
                TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - startNanos),
                upstreams.loops().size(),
                transport,
                clients,
                commands(total),
                upstream(total),
                held.get(),
                pool.ledger.limit());
    }

    private Snapshot.Commands commands(Counters total) {
        CommandTable table = pool.deployment.upstreams().server().commands();
        // Subcommands are counted under their command.
        Map<String, Counters> byName = new TreeMap<>();
        for (int id = 0; id < table.size(); id++) {
            if (total.calls[id] + total.errors[id] > 0 || total.hasLatency(id)) {
                Counters sum = byName.computeIfAbsent(table.name(id).split("\\|", 2)[0], name -> new Counters(1));
                sum.calls[0] += total.calls[id];
                sum.errors[0] += total.errors[id];
                sum.latencyMicros(0).add(total.latencyMicros(id));
            }
        }
        Map<String, Snapshot.Command> commands = new LinkedHashMap<>();
        byName.forEach((name, sum) -> commands.put(
                name,
                new Snapshot.Command(
                        sum.calls[0], sum.errors[0], sum.latencyMicros(0).snapshot())));
        return new Snapshot.Commands(
                Arrays.stream(total.calls).sum(), Arrays.stream(total.errors).sum(), total.coalesced, commands);
    }

    private Snapshot.Upstream upstream(Counters total) {
        Upstreams upstreams = pool.deployment.upstreams();
        List<Snapshot.Node> nodes = upstreams.nodes().stream()
                .filter(node -> node.holdsData() && node.isOpened())
                .map(Node::snapshot)
                .sorted(Comparator.comparing(Snapshot.Node::role).thenComparing(Snapshot.Node::address))
                .toList();
        return new Snapshot.Upstream(
                upstreams.settings().get(Settings.UPSTREAM).toString(),
                upstreams.settings().get(Settings.BUDGET),
                upstreams.connections(),
                upstreams.peak(),
                total.inFlight,
                total.waiting,
                total.reconnects,
                total.redirects,
                total.batchCommands.snapshot(),
                nodes);
    }

    Views views(int rows) {
        List<Views.Client> clients = new ArrayList<>();
        onEachWorker(worker -> clients.addAll(worker.busiest(rows)));
        var activity = pool.roster.loops().get(0).activity.pool;
        List<Views.SlowRequest> slow = activity.slowRequests("");
        return new Views(
                top(clients, Comparator.comparingLong(Views.Client::commands), rows),
                top(slow, Comparator.comparingLong(Views.SlowRequest::epochMillis), rows),
                top(
                        activity.hotKeys("", pool.roster.loops().get(0).loop.nanos()),
                        Comparator.comparingLong(Views.HotKey::perSecond),
                        rows),
                top(
                        pool.blocking.view(),
                        Comparator.comparingInt(Views.Queue::waiters).thenComparingLong(Views.Queue::served),
                        rows));
    }

    private static <T> List<T> top(List<T> all, Comparator<T> order, int rows) {
        return all.stream().sorted(order.reversed()).limit(rows).toList();
    }
}
