package io.respool.metrics;

import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import io.respool.stats.Snapshot.Cache;
import io.respool.stats.Snapshot.Clients;
import io.respool.stats.Snapshot.Command;
import io.respool.stats.Snapshot.Commands;
import io.respool.stats.Snapshot.Upstream;
import io.respool.stats.Snapshot.Use;
import io.respool.stats.Views;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Adds up the figures of several pools. */
public final class Totals {
    /** The total has the last of these states that any pool has. */
    private static final List<String> STATES = List.of("serving", "paused", "draining", "stopped");

    private Totals() {}

    /**
     * The totals of at least one pool. Counts are summed. It is ready if any pool is; the budget and the peak, which
     * are per node, are the largest.
     */
    public static Snapshot of(Map<String, Snapshot> byPool) {
        Collection<Snapshot> all = byPool.values();
        return new Snapshot(
                fold(all, Snapshot::state, (a, b) -> STATES.indexOf(a) > STATES.indexOf(b) ? a : b),
                all.stream().anyMatch(Snapshot::ready),
                fold(all, Snapshot::uptimeSeconds, Math::max),
                fold(all, Snapshot::workers, Math::max),
                fold(all, Snapshot::transport, (a, b) -> a),
                fold(all, Snapshot::clients, Totals::add),
                fold(all, Snapshot::commands, Totals::add),
                fold(all, Snapshot::upstream, Totals::add),
                fold(all, Snapshot::cache, Totals::add),
                fold(all, Snapshot::bufferBytes, Long::sum),
                fold(all, Snapshot::bufferLimitBytes, Math::max),
                fold(all, Snapshot::bufferOverflows, Long::sum),
                new Health(join(all, pool -> pool.health().problems())),
                fold(all, Snapshot::internalErrors, Math::max),
                fold(all, Snapshot::pausedSeconds, Math::max),
                fold(all, Snapshot::users, (a, b) -> merge(a, b, Totals::add)),
                fold(all, Snapshot::names, (a, b) -> merge(a, b, Totals::add)),
                fold(all, Snapshot::certificates, (a, b) -> merge(a, b, Math::min)),
                Collections.unmodifiableMap(new LinkedHashMap<>(byPool)));
    }

    /** The problems of all pools. */
    public static Health health(Map<String, Health> byPool) {
        return new Health(join(byPool.values(), Health::problems));
    }

    /** One page of the rows of all pools, each of which has answered {@link Views.Query#fromStart}. */
    public static Views views(Map<String, Views> byPool, Views.Query query) {
        Collection<Views> all = byPool.values();
        return new Views(
                        join(all, Views::clients),
                        fold(all, Views::matchingClients, Integer::sum),
                        join(all, Views::slow),
                        join(all, Views::hotKeys),
                        join(all, Views::queues),
                        join(all, Views::users),
                        join(all, Views::names),
                        join(all, Views::largeReplies))
                .page(query);
    }

    private static Clients add(Clients a, Clients b) {
        return new Clients(
                a.connected() + b.connected(),
                (int) Math.min((long) a.limit() + b.limit(), Integer.MAX_VALUE),
                a.accepted() + b.accepted(),
                merge(a.byState(), b.byState(), Integer::sum),
                merge(a.closed(), b.closed(), Long::sum),
                a.bytesIn() + b.bytesIn(),
                a.bytesOut() + b.bytesOut(),
                a.watchedKeys() + b.watchedKeys(),
                a.trackedKeys() + b.trackedKeys(),
                a.subscriptions() + b.subscriptions(),
                Math.max(a.pollDelayMillis(), b.pollDelayMillis()));
    }

    private static Commands add(Commands a, Commands b) {
        return new Commands(
                a.total() + b.total(),
                a.errors() + b.errors(),
                a.coalesced() + b.coalesced(),
                merge(a.byName(), b.byName(), Totals::add));
    }

    public static Command add(Command a, Command b) {
        return new Command(a.calls() + b.calls(), a.errors() + b.errors(), add(a.latencyMicros(), b.latencyMicros()));
    }

    private static Upstream add(Upstream a, Upstream b) {
        Map<String, Snapshot.ArmedKeys> armed = new TreeMap<>(a.armed());
        b.armed()
                .forEach((feature, more) -> armed.merge(
                        feature,
                        more,
                        (x, y) -> new Snapshot.ArmedKeys(x.keys() + y.keys(), x.refused() + y.refused())));
        return new Upstream(
                a.url() + " " + b.url(),
                Math.max(a.budget(), b.budget()),
                a.connections() + b.connections(),
                Math.max(a.peak(), b.peak()),
                a.inFlight() + b.inFlight(),
                a.waiting() + b.waiting(),
                a.reconnects() + b.reconnects(),
                a.redirects() + b.redirects(),
                add(a.batchCommands(), b.batchCommands()),
                Stream.concat(a.nodes().stream(), b.nodes().stream()).toList(),
                armed);
    }

    private static Cache add(Cache a, Cache b) {
        return new Cache(
                a.on() || b.on(),
                a.hits() + b.hits(),
                a.misses() + b.misses(),
                a.invalidations() + b.invalidations(),
                a.bytes() + b.bytes(),
                a.problem().isEmpty() ? b.problem() : a.problem());
    }

    private static Use add(Use a, Use b) {
        return new Use(
                a.connections() + b.connections(),
                a.perSecond() + b.perSecond(),
                a.commands() + b.commands(),
                a.errors() + b.errors(),
                a.bytesIn() + b.bytesIn(),
                a.bytesOut() + b.bytesOut(),
                a.micros() + b.micros(),
                a.stallMicros() + b.stallMicros());
    }

    private static Snapshot.Histogram add(Snapshot.Histogram a, Snapshot.Histogram b) {
        List<Long> counts = IntStream.range(0, a.counts().size())
                .mapToObj(i -> a.counts().get(i) + b.counts().get(i))
                .toList();
        return new Snapshot.Histogram(a.bounds(), counts, a.sum() + b.sum());
    }

    private static <P, T> T fold(Collection<P> pools, Function<P, T> part, BinaryOperator<T> combine) {
        return pools.stream().map(part).reduce(combine).orElseThrow();
    }

    private static <P, T> List<T> join(Collection<P> pools, Function<P, List<T>> rows) {
        return pools.stream().map(rows).flatMap(List::stream).toList();
    }

    private static <T> Map<String, T> merge(Map<String, T> a, Map<String, T> b, BinaryOperator<T> combine) {
        Map<String, T> both = new LinkedHashMap<>(a);
        b.forEach((key, value) -> both.merge(key, value, combine));
        return both;
    }
}
