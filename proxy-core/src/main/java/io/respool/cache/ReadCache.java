package io.respool.cache;

import io.respool.command.Capability;
import io.respool.config.Settings;
import io.respool.feature.Deployment;
import io.respool.memory.Account;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.tracking.KeyTracker;
import io.respool.tracking.TableShare;
import io.respool.tracking.TableShare.Purpose;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One pool's cache: its store, what it knows of each primary, and its limits. It is made when it is first turned on. Thread-safe. */
final class ReadCache implements KeyTracker.Listener {
    /** How long the cache stays off after Redis has refused one of its commands. */
    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(10);

    /** How soon a server that could not answer the questions is asked again. */
    private static final long ASK_AGAIN_NANOS = TimeUnit.SECONDS.toNanos(1);

    private static final String UNUSED_KEY = "respool:cache:probe";

    /** With some staleness allowed, outside a cluster, barriers go on in the background for this long after the last read. */
    private static final long IN_USE_NANOS = TimeUnit.MINUTES.toNanos(1);

    /** After this long without a read it is emptied, so that tracking can be turned off. */
    private static final long IDLE_NANOS = TimeUnit.MINUTES.toNanos(10);

    final Store store;
    final KeyTracker tracker;
    final Loop home;

    private final Deployment deployment;
    private final Map<Node, Source> sources = new ConcurrentHashMap<>();

    private volatile String problem = "";
    private volatile long usedNanos;

    // Confined to the home loop.
    private @Nullable Account account;

    /** Whether the server has run each command that the cache needs, since it was connected or refused one. */
    private boolean supported;

    private final Deadline probed;
    private long refreshedNanos;

    ReadCache(Deployment deployment, KeyTracker tracker) {
        this.deployment = deployment;
        this.tracker = tracker;
        home = deployment.upstreams().homeLoop();
        store = new Store(home);
        usedNanos = home.nanos() - IN_USE_NANOS;
        refreshedNanos = usedNanos;
        probed = new Deadline(home);
        tracker.listen(this);
        deployment.router().onMove(store::clear);
    }

    Source source(Node node) {
        Source known = sources.get(node);
        return known != null
                ? known
                : sources.computeIfAbsent(
                        node,
                        unused -> new Source(
                                node,
                                deployment.router().hasDatabases() ? new SwapDetector(store, node, this::failed) : null,
                                home.nanos()));
    }

    /** Call it on the home loop. */
    boolean isOn() {
        return supported;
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

    /** KeyDB's EXPIREMEMBER gives members a time to live, and their end is not reported. */
    boolean membersExpireUnreported() {
        return deployment.server().commands().lists("expiremember");
    }

    long largestEntryBytes() {
        return store.limitBytes() / 16;
    }

    /** How much of a node's tracking table the cache may fill. Call it on the home loop. */
    TableShare share(Source source) {
        int nodes = Math.max(1, deployment.router().topology().primaries().size());
        return new TableShare(Purpose.CACHE, store.limitBytes() / 4 / nodes, source.keysInUse());
    }

    /** Takes the error of one of its own commands. One that will not pass turns it off for a while. */
    void failed(Reply error) {
        if (error.isError("MOVED ")) {
            deployment.router().requestRefresh();
        }
        if (error.isError("MASTERDOWN ")) {
            store.clear();
        }
        if (error.isError("NOPERM")) {
            refused(error);
        }
    }

    private void refused(Reply error) {
        turnOff((error.isError("NOPERM")
                        ? "the proxy's own user lacks a command that it needs (see the ACL in docs/cache.md): "
                        : "the server lacks a command that it needs: ")
                + error.text());
    }

    private void turnOff(String cause) {
        if (!cause.equals(problem)) {
            deployment.upstreams().log().warn("cache", "cache-keys is refused, and every read goes to Redis: " + cause);
        }
        problem = cause;
        supported = false;
        probed.set(RETRY_NANOS);
        store.clear();
    }

    /** Follows the settings and the ledger. Call it on the home loop, also while the cache is off. */
    void tick(long now, boolean wanted, long stalenessNanos) {
        if (!wanted) {
            problem = "";
            supported = false;
            probed.clear();
            store.clear();
        } else if (!supported && !probed.isPending() && deployment.router().isKnown()) {
            deployment.router().topology().primaries().stream()
                    .filter(node -> node.control().isUp())
                    .findFirst()
                    .ifPresent(this::probe);
        }
        if (now - usedNanos > IDLE_NANOS && !store.isEmpty()) {
            store.clear();
        }
        sources.keySet().removeIf(Node::isRetired);
        sources.values().forEach(source -> source.tick(now));
        charge(store.limitTo(
                wanted ? Math.min(deployment.settings().get(Settings.CACHE_SIZE), home.subledger.share.bytes() / 4) : 0,
                wanted ? tracker.bytes(Purpose.CACHE) : 0));
        if (supported
                && stalenessNanos > 0
                && now - usedNanos < IN_USE_NANOS
                && now - refreshedNanos > stalenessNanos / 4) {
            refreshedNanos = now;
            sources.values().stream()
                    .filter(source -> source.swapDetector != null && !source.lastKey.isEmpty() && source.node.isUp())
                    .forEach(source -> Barrier.ofAll(source).send(home, tracker, this::failed));
        }
    }

    /** Runs one of each command that the cache needs, and turns it on if the server refuses none. */
    private void probe(Node node) {
        probed.set(ASK_AGAIN_NANOS);
        Reply refusal = node.control().capabilities().refusal(Capability.TRACKING);
        if (deployment.router().topology().primaries().stream().anyMatch(Node::isSplit)) {
            problem = "the address of Redis leads to several servers, so changes would go unreported";
            return;
        }
        if (refusal != null) {
            if (!refusal.isPassingError()) {
                turnOff("it needs CLIENT TRACKING, but Redis said: " + refusal.text());
            }
            return;
        }
        List<String> needed = new ArrayList<>(List.of("EXISTS %s", "TYPE %s", "PTTL %s", "TOUCH %s"));
        if (deployment.router().hasDatabases()) {
            needed.addAll(List.of("WATCH %s", "UNWATCH", "CLIENT INFO", "INFO commandstats"));
        }
        if (fieldsExpire()) {
            needed.addAll(List.of("HLEN %s", "HKEYS %s", "HPTTL %s FIELDS 1 field"));
        }
        List<byte[]> commands = needed.stream()
                .map(command ->
                        Resp.command(List.of(command.replace("%s", UNUSED_KEY).split(" ", -1))))
                .toList();
        node.control().send(commands, replies -> {
            // The UNWATCH has ended the watch of each swap detector.
            store.clear();
            sources.values().stream()
                    .flatMap(source -> Stream.ofNullable(source.swapDetector))
                    .forEach(SwapDetector::forget);
            if (replies.stream().noneMatch(Reply::isPassingError)) {
                replies.stream().filter(ReadCache::refusesCommand).findFirst().ifPresentOrElse(this::refused, () -> {
                    supported = true;
                    problem = "";
                });
            }
        });
    }

    /** A redirect, or a refusal of the key, shows that the command itself was accepted. */
    private static boolean refusesCommand(Reply reply) {
        return reply.isError("ERR") || (reply.isError("NOPERM") && !reply.text().contains(" to access "));
    }

    /** If the ledger finds that the cache holds most, it is emptied, as a client would be closed. */
    private void charge(long bytes) {
        Account open = account == null ? home.subledger.open(held -> close()) : account;
        account = open;
        open.charge(bytes - open.held());
    }

    /** Empties it and gives its memory back. Call it on the home loop. */
    private void close() {
        store.clear();
        if (account != null) {
            account.close();
            account = null;
        }
    }

    @Override
    public void invalidate(List<String> keys) {
        keys.forEach(store::invalidate);
    }

    @Override
    public void flushed(Node node) {
        store.clear();
    }

    @Override
    public void lost(Node node) {
        sources.remove(node);
        // The next link may lead to another server.
        supported = false;
        probed.clear();
        store.clear();
        if (deployment.upstreams().isStopping()) {
            close();
        }
    }

    @Override
    public boolean needsReports() {
        return !store.isEmpty();
    }
}
