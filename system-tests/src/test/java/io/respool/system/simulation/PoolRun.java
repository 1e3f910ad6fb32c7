package io.respool.system.simulation;

import io.respool.system.faults.history.Comparison;
import io.respool.system.faults.history.Findings;
import io.respool.system.faults.history.Habit;
import io.respool.system.faults.history.Harm;
import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.faults.history.History;
import io.respool.system.faults.history.Span;
import io.respool.system.faults.history.Vitals;
import io.respool.system.faults.history.Workload;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.SimulatedPlatform;
import io.respool.system.simulation.world.Wiring;
import io.respool.system.simulation.world.World;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;

/** One pool of a run: its servers, its clients, its accidents, and what those would have done to a direct client. */
final class PoolRun {
    static final Effect[] STALL = {Effect.WRITES_WAIT, Effect.READS_WAIT, Effect.ABORT};
    static final Effect[] REFUSALS = {Effect.WRITES_WAIT, Effect.READS_WAIT, Effect.ABORT, Effect.REFUSAL};

    /** For how long an accident is still felt: the longest wait before a reconnect, and its round trips. */
    private static final int AFTERMATH_MILLIS = 700;

    /** How long a proxy takes to see that a client has left. */
    private static final int NOTICE_MILLIS = 5;

    /** What a server's keys take, in all the databases that it has. */
    private static final String BYTES_OF_KEYS = """
 local sum = 0
 for db = 0, 15 do
   if not redis.pcall('SELECT', db).err then
     for _, key in ipairs(redis.call('KEYS', '*')) do
       sum = sum + (tonumber(redis.pcall('MEMORY', 'USAGE', key, 'SAMPLES', 0)) or 0)
     end
   end
 end
 return sum""";

    private static final Duration PATIENCE = Duration.ofSeconds(100);

    final PoolPlan plan;
    final Wiring toRedis;
    final SimulatedPlatform platform;
    final SimulatedHost host;
    final Deployment servers;
    final NetworkAccidents network;
    final RedisAccidents redis;
    final TopologyAccidents topology;
    final OperatorAccidents operator;
    final CacheAccidents cache;
    final MessageAccidents messages;
    final AccessAccidents access;

    /** Whether the proxy's settings have it. */
    boolean present = true;

    /** Until when it may dial an address that it does not know for a node's, which costs one connection beyond the budget. */
    long strangerUntilMillis;

    private final World world;
    private final Dice rushes;
    private final List<String> settings;
    private final List<Harm> harms = new ArrayList<>();
    private final List<Comparison.Hold> holds = new ArrayList<>();
    private Workload clients;

    /** How many pools, or addresses, have led to its servers. Each may leave keys in their tracking tables. */
    int incarnations = 1;

    private int renamings;

    /** Connections from before this may be those of a pool that has stopped, and so can no longer kill them. */
    private long soleSinceMillis;

    /** When each pool that has had its servers left the settings, by its {@link #identity}. */
    private final List<Map.Entry<String, Long>> departures = new ArrayList<>();

    private History.Peak connections;

    PoolRun(PoolPlan plan, Wiring toRedis, SimulatedHost host, SimulatedPlatform platform, Operator ofProxy) {
        this.plan = plan;
        this.toRedis = toRedis;
        this.host = host;
        this.platform = platform;
        world = host.world();
        rushes = newDice();
        servers = new Deployment(world, plan.topology(), 7001 + 100 * plan.index(), plan.redis(), newDice());
        settings = new ArrayList<>(plan.settings());
        network = new NetworkAccidents(this, newDice());
        redis = new RedisAccidents(this, servers, newDice());
        topology = new TopologyAccidents(this, servers, newDice());
        operator = new OperatorAccidents(this, ofProxy, newDice());
        cache = new CacheAccidents(this, ofProxy, newDice());
        messages = new MessageAccidents(this, ofProxy, newDice());
        access = new AccessAccidents(this, ofProxy, newDice());
        servers.nodes.forEach(node -> node.quirks = plan.oddity().quirks);
        connections = new History.Peak(0, plan.budget());
    }

    Dice newDice() {
        return new Dice(world.scheduler.newRandom());
    }

    void awaitServers() {
        servers.awaitStart();
        set("upstream=" + url());
        set("listen=127.0.0.1:" + port());
        servers.all.forEach(server -> server.afterStep = () -> countConnections(server));
    }

    private void countConnections(LockStepRedis server) {
        History.Peak now = new History.Peak(
                platform.connectionsHeldBy(server.port, soleSinceMillis),
                ((present ? 1 : 0) + othersAt(now())) * (plan.budget() + (now() < strangerUntilMillis ? 1 : 0)));
        if (now.seen() > now.limit() && connections.seen() <= connections.limit()) {
            note(Verdict.BREACH + "server " + server.port + " holds " + now.seen() + " connections");
            connections = now;
        }
    }

    String url() {
        return plan.oddity().anonymous ? servers.url().replaceFirst("//.*@", "//") : servers.url();
    }

    int port() {
        return 6380 + plan.index();
    }

    String name() {
        return (renamings % 2 == 0 ? "pool" : "renamed") + plan.index();
    }

    void rename() {
        depart();
        renamings++;
        arrive();
    }

    /** Call it when the next reload adds the pool as it is now. It waits for those of the same identity, and so takes the place of one. */
    void arrive() {
        departures.stream()
                .filter(left -> left.getKey().equals(identity()))
                .reduce((earlier, later) -> later)
                .ifPresent(departures::remove);
    }

    /** Call it when the next reload removes the pool as it is now. */
    void depart() {
        incarnations++;
        // What Redis has not answered by drain-timeout is given up.
        addHarm(new Span(now() + Operator.DRAIN_TIMEOUT_MILLIS, now() + Operator.DRAIN_MILLIS), Effect.LOSS);
        soleSinceMillis = now() + Operator.DRAIN_MILLIS;
        departures.add(Map.entry(identity(), now()));
    }

    /** The proxy takes two pools for one only if their names and their servers' addresses are the same. */
    private String identity() {
        return name() + settings.stream().anyMatch(setting -> setting.contains(AccessAccidents.OTHER_HOST));
    }

    /** How many other pools, each with a budget of its own, may still have been draining at that time. */
    long othersAt(long millis) {
        return departures.stream()
                .filter(left -> millis - left.getValue() < Operator.DRAIN_MILLIS)
                .count();
    }

    List<String> settings() {
        return settings;
    }

    /** Takes effect at the next reload. */
    void set(String setting) {
        settings.removeIf(old -> old.startsWith(setting.split("=", 2)[0] + "="));
        settings.add(setting);
    }

    void startClients(long seed) {
        if (plan.oddity().anonymous) {
            access.lendPassword();
        }
        clients = new Workload(
                servers, plan.cast(), actor -> actor.isProxied() ? port() : servers.primary.port, seed, PATIENCE, host);
        servers.closeAdmins();
    }

    Workload clients() {
        return clients;
    }

    RespClient connect(String who) {
        return host.connect(port(), who);
    }

    long now() {
        return host.millis();
    }

    /** Waits for the next step of an accident. After a long wait, that step meets a rush of requests. */
    void sleep(long millis) {
        host.pause(millis);
        if (millis > NOTICE_MILLIS) {
            rush();
        }
    }

    /** Returns in the middle of a rush of requests. */
    void rush() {
        world.rests.rush(platform.roundTripNanos() * rushes.oneOf(1, 3, 10));
    }

    void note(String text) {
        world.trace.event("pool " + plan.index() + ": " + text);
    }

    /** Runs the steps of an accident, in which a direct client may suffer those effects. */
    void harm(Runnable steps, Effect... effects) {
        long start = now();
        steps.run();
        addHarm(new Span(start, now() + AFTERMATH_MILLIS), effects);
    }

    void harmFor(long millis, Effect... effects) {
        addHarm(new Span(now(), now() + millis), effects);
    }

    private void addHarm(Span span, Effect... effects) {
        EnumSet<Effect> all = EnumSet.copyOf(List.of(effects));
        if (plan.tight()) {
            // Any accident can make a pool's clients hold more than its share.
            all.add(Effect.NO_ROOM);
        }
        harms.add(new Harm(span, all));
    }

    /** Notes that the pool could send nothing since then, and gives it time to see who has left. */
    void held(long since, boolean forGood) {
        holds.add(new Comparison.Hold(0, host.since(since), forGood));
        sleep(NOTICE_MILLIS);
    }

    private List<Span> spansOf(Effect effect) {
        return harms.stream()
                .filter(harm -> harm.effects().contains(effect))
                .map(Harm::span)
                .toList();
    }

    /** Reads the servers, once the clients have gone. */
    Findings judge(History.Peak memory) {
        // docs/reliability.md has these among the places where the promises end.
        if (plan.has(Habit.HOARDER)) {
            addHarm(new Span(0, now()), Effect.NO_ROOM);
        }
        List<Span> cuts = spansOf(Effect.LOSS);
        for (Span stall : spansOf(Effect.READS_WAIT)) {
            if (plan.subscribersMayGiveWay()) {
                addHarm(stall, Effect.CLOSE);
            }
            // A lost link cannot come back during a stall, and the operator has chosen not to wait for it.
            if (plan.settings().contains("wait-timeout=200ms")) {
                if (cuts.stream().anyMatch(stall::overlaps)) {
                    addHarm(stall, Effect.REFUSAL, Effect.CLOSE);
                } else if (plan.monitorMayTakeLastPlace()) {
                    // Paused writes then reach Redis, and the proxy drops their link once their clients have left.
                    addHarm(stall, Effect.REFUSAL);
                }
            }
        }
        if (plan.watchersTakeTurns()) {
            addHarm(new Span(0, now()), Effect.WRITES_WAIT, Effect.READS_WAIT);
            if (plan.hidesLimits() || plan.timeoutMillis() <= 1000) {
                // No room is kept for a retry, or the wait for a turn is shorter than a turn.
                addHarm(new Span(0, now()), Effect.ABORT);
            }
        }
        if (plan.hidesLimits() && plan.hasSmallTrackingTable()) {
            // The proxy overfills a table whose size it cannot read, and Redis evicts watched keys at random.
            addHarm(new Span(0, now()), Effect.ABORT);
        }
        History history = clients.history(connections, memory, cuts);
        RespClient admin = servers.adminOf("");
        Vitals vitals = Vitals.of(admin);
        // The clients' own data and commands are no burden of the proxy's making.
        Vitals directly = new Vitals(
                0,
                history.keysTrackedByEpisodes(),
                admin.ok("EVAL", BYTES_OF_KEYS, 0).integer(),
                0);
        return new Comparison(history, vitals, harms, directly, holds, incarnations, plan.timeoutMillis()).check();
    }
}
