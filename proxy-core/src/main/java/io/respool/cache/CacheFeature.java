package io.respool.cache;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.config.Settings;
import io.respool.feature.Caller;
import io.respool.feature.ClientState;
import io.respool.feature.Deployment;
import io.respool.feature.Handlers;
import io.respool.feature.Interceptor;
import io.respool.feature.PartKey;
import io.respool.feature.Statement;
import io.respool.net.Loop;
import io.respool.resp.Glob;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Slots;
import io.respool.stats.Snapshot;
import io.respool.tracking.KeyTracker;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Answers reads of the keys that cache-keys names from memory. While that is empty, it holds nothing and sees no command. */
public final class CacheFeature implements Interceptor {
    private static final int LONGEST_REQUEST = 8 * 1024;
    private static final int MOST_KEYS = 128;

    /** The settings, in the form that a read needs. A pattern that is a prefix and a star is kept as that prefix. */
    private record Rules(Settings from, List<String> prefixes, List<String> patterns, long stalenessNanos) {
        static Rules of(Settings settings) {
            Map<Boolean, List<String>> byKind = settings.get(Settings.CACHE_KEYS).stream()
                    .map(Resp::fromUnicode)
                    .collect(Collectors.partitioningBy(pattern -> pattern.equals(Glob.literalPrefix(pattern) + "*")));
            return new Rules(
                    settings,
                    byKind.getOrDefault(true, List.of()).stream()
                            .map(Glob::literalPrefix)
                            .toList(),
                    byKind.getOrDefault(false, List.of()),
                    settings.get(Settings.CACHE_STALENESS).toNanos());
        }

        boolean isOn() {
            return !prefixes.isEmpty() || !patterns.isEmpty();
        }

        boolean names(String key) {
            for (String prefix : prefixes) {
                if (key.startsWith(prefix)) {
                    return true;
                }
            }
            return !patterns.isEmpty() && patterns.stream().anyMatch(pattern -> Glob.matches(pattern, key));
        }
    }

    /** The parts that exist once it has been turned on. */
    private record Running(ReadCache cache, List<LoopCache> byLoop) {}

    private final Deployment deployment;
    private final KeyTracker tracker;
    private final PartKey<CachedReads> parts;

    private volatile Rules rules;
    private volatile @Nullable Running running;

    /** {@link Command#COALESCES} while it serves; otherwise none. */
    private volatile int traits;

    public CacheFeature(Deployment deployment, KeyTracker tracker) {
        this.deployment = deployment;
        this.tracker = tracker;
        rules = Rules.of(deployment.settings());
        parts = deployment
                .features()
                .newPartKey(
                        CachedReads.class,
                        caller -> new CachedReads(
                                caller, deployment, this, running().cache(), local(caller)));

        Loop home = deployment.upstreams().homeLoop();
        home.execute(() -> home.startTicking(this::tick));
    }

    private Running running() {
        return Objects.requireNonNull(running);
    }

    private void tick(long now) {
        if (rules.from() != deployment.settings()) {
            rules = Rules.of(deployment.settings());
        }
        boolean wanted = rules.isOn() && !deployment.upstreams().isStopping();
        if (running == null && wanted) {
            ReadCache cache = new ReadCache(deployment, tracker);
            running = new Running(
                    cache,
                    deployment.upstreams().loops().stream()
                            .map(loop -> new LoopCache(loop, cache))
                            .toList());
        }
        Running current = running;
        if (current != null) {
            current.cache().tick(now, wanted, rules.stalenessNanos());
            traits = wanted && current.cache().isOn() ? Command.COALESCES : 0;
        }
    }

    long stalenessNanos() {
        return rules.stalenessNanos();
    }

    /** The keys of a read that may be cached; none for any other command. */
    List<String> keysIfCacheable(Command command, Request request) {
        if (!command.has(traits)
                || command.has(Command.SPECIAL)
                || request.bytes().length > LONGEST_REQUEST
                || !command.acceptsArgumentsOf(request)) {
            return List.of();
        }
        List<String> keys = Keys.of(command, request);
        for (String key : keys) {
            if (!rules.names(key)) {
                return List.of();
            }
        }
        boolean scattered =
                keys.size() > 1 && !command.is("mget") && deployment.router().slot(keys) == Slots.SEVERAL;
        return scattered || keys.size() > MOST_KEYS ? List.of() : keys;
    }

    @Override
    public void declare(Handlers handlers) {}

    @Override
    public int traitsToSee() {
        return traits;
    }

    @Override
    public boolean needsToSee(Caller caller, Command command, Request request) {
        List<String> keys = keysIfCacheable(command, request);
        if (keys.isEmpty()) {
            return false;
        }
        LoopCache local = local(caller);
        boolean taken = local.read(keys)
                && (caller.replies().isIdle()
                        || (local.isMostlyPopular() && parts.of(caller).takeStop()));
        running().cache().store.misses.add(taken ? 0 : 1);
        return taken;
    }

    @Override
    public boolean takesForwarded(Caller caller, Command command, Request request) {
        List<String> keys = keysIfCacheable(command, request);
        if (keys.isEmpty()) {
            return false;
        }
        CachedReads reads = parts.of(caller);
        // The first read of a group may have been counted already, which only brings a key in sooner.
        boolean popular = local(caller).read(keys);
        if (!reads.isGathering() && !(popular && mayServe(caller, command, request))) {
            running().cache().store.misses.increment();
            return false;
        }
        reads.add(new Read(new Statement(command, request), keys, caller.state()));
        return true;
    }

    private boolean mayServe(Caller caller, Command command, Request request) {
        ClientState state = caller.state();
        if (state.muted
                || state.noTouch
                || state.isTracking()
                || state.isListening()
                || state.watchedKeys > 0
                || deployment.upstreams().isPaused()) {
            return false;
        }
        boolean allowed = state.verified().mayRun(state.db, command, request);
        if (!allowed) {
            // The login remembers Redis's consent, so the next such read can be a hit.
            caller.dispatch().checkRight(command, request, refusal -> {});
        }
        return allowed;
    }

    private LoopCache local(Caller caller) {
        return running().byLoop().get(caller.loop().index);
    }

    public Snapshot.Cache figures() {
        Running current = running;
        if (current == null) {
            return new Snapshot.Cache(false, 0, 0, 0, 0, "");
        }
        Store store = current.cache().store;
        return new Snapshot.Cache(
                traits != 0,
                store.hits.sum(),
                store.misses.sum(),
                store.invalidations.sum(),
                store.bytes(),
                current.cache().problem());
    }
}
