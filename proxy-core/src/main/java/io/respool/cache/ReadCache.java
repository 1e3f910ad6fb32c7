package io.respool.cache;

import io.respool.command.Capabilities;
import io.respool.command.Capability;
import io.respool.config.Settings;
import io.respool.feature.Deployment;
import io.respool.memory.Account;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.tracking.KeyTracker;
import io.respool.upstream.Node;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One pool's cache: its store, what it knows of each primary, and its limits. It is made when it is first turned on. Thread-safe. */
final class ReadCache implements KeyTracker.Listener {
    /** How long the cache stays off after Redis has refused one of its commands. */
    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(10);

    /** With some staleness allowed, barriers go on in the background for this long after the last read. */
    private static final long IN_USE_NANOS = TimeUnit.MINUTES.toNanos(1);

    final Store store;
    final KeyTracker tracker;
    final Loop home;

    private final Deployment deployment;
    private final Map<Node, Source> sources = new ConcurrentHashMap<>();

    private volatile String problem = "";
    private volatile long usedNanos;

    // Confined to the home loop.
    private @Nullable Account account;
    private long problemNanos;
    private long refreshedNanos;

    ReadCache(Deployment deployment, KeyTracker tracker) {
        this.deployment = deployment;
        this.tracker = tracker;
        home = deployment.upstreams().homeLoop();
        store = new Store(home);
        usedNanos = home.nanos() - IN_USE_NANOS;
        refreshedNanos = usedNanos;
    }

    Source source(Node node) {
        Source known = sources.get(node);
        return known != null
                ? known
                : sources.computeIfAbsent(
                        node,
                        unused -> new Source(
                                node,
                                deployment.upstreams().isCluster() ? null : new SwapWitness(store, node, this::failed),
                                home.nanos()));
    }

    /** Why it is off; empty if it is not. */
    String problem() {
        return problem;
    }

    void used(long now) {
        if (now - usedNanos > IN_USE_NANOS / 8) {
            usedNanos = now;
        }
    }

    boolean fieldsExpire() {
        return deployment.server().commands().get(Request.of("hpttl")).exists();
    }

    long largestEntryBytes() {
        return store.limitBytes() / 16;
    }

    /** How much of Redis's tracking table the cache may fill, since Redis cannot be told to forget a key. */
    long mostArmedBytes(Node node) {
        Capabilities can = node.control().capabilities();
        long memory = can.limit(Capabilities.Limit.MAX_MEMORY_BYTES).orElse(0);
        long tableKeys = can.limit(Capabilities.Limit.TRACKING_TABLE_KEYS).orElse(0);
        return Math.min(
                store.limitBytes() / 4,
                Math.min(
                        memory == 0 ? Long.MAX_VALUE : memory / 100,
                        tableKeys == 0 ? Long.MAX_VALUE : tableKeys / 4 * Store.KEY_BYTES));
    }

    /** Takes the error of one of its own commands. One that will not pass turns it off for a while. */
    void failed(Reply error) {
        if (error.isError("MOVED ")) {
            deployment.router().requestRefresh();
        }
        if (error.isError("MASTERDOWN ")) {
            store.clear(false);
        }
        if (error.isError("NOPERM") || error.isError("ERR unknown")) {
            turnOff("the proxy's own user lacks a command that it needs (see the ACL in docs/cache.md): "
                    + error.text());
        }
    }

    private void turnOff(String cause) {
        problem = cause;
        problemNanos = home.now();
        store.clear(false);
        deployment.upstreams().log().warn("cache", "cache-keys is refused, and every read goes to Redis: " + cause);
    }

    /** Follows the settings and the ledger. Call it on the home loop, also while the cache is off. */
    void tick(long now, boolean wanted, long stalenessNanos) {
        Reply refusal = wanted && deployment.router().isKnown()
                ? deployment
                        .router()
                        .topology()
                        .firstPrimary()
                        .control()
                        .capabilities()
                        .refusal(Capability.TRACKING)
                : null;
        if (!problem.isEmpty() && (!wanted || now - problemNanos > RETRY_NANOS)) {
            problem = "";
        }
        if (problem.isEmpty() && refusal != null && !refusal.isPassingError()) {
            turnOff("it needs CLIENT TRACKING, but Redis said: " + refusal.text());
        }
        charge(store.limitTo(
                wanted ? Math.min(deployment.settings().get(Settings.CACHE_SIZE), home.book.share.bytes() / 4) : 0));
        if (wanted
                && stalenessNanos > 0
                && problem.isEmpty()
                && now - usedNanos < IN_USE_NANOS
                && now - refreshedNanos > stalenessNanos / 4) {
            refreshedNanos = now;
            sources.values().stream()
                    .filter(source -> source.node.isUp())
                    .forEach(source -> new Barrier(source).send(home, tracker, this::failed));
        }
    }

    /** If the ledger finds that the cache holds most, it is emptied, as a client would be closed. */
    private void charge(long bytes) {
        Account open = account == null ? home.book.open(held -> close()) : account;
        account = open;
        open.charge(bytes - open.held());
    }

    /** Empties it and gives its memory back. Call it on the home loop. */
    void close() {
        store.clear(false);
        if (account != null) {
            account.close();
            account = null;
        }
    }

    /** Keys have other primaries now. */
    void moved() {
        sources.keySet().removeIf(Node::isRetired);
        store.clear(false);
    }

    @Override
    public void invalidate(List<String> keys) {
        keys.forEach(store::invalidate);
    }

    @Override
    public void flushed(Node node) {
        store.clear(true);
    }

    @Override
    public void lost(Node node) {
        sources.remove(node);
        store.clear(true);
    }
}
