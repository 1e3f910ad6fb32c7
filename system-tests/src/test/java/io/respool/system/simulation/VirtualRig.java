package io.respool.system.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.ProxyInternals;
import io.respool.stats.Snapshot;
import io.respool.system.simulation.world.Fibers;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Scheduler;
import io.respool.system.simulation.world.SimulatedPlatform;
import io.respool.system.simulation.world.Socket;
import io.respool.system.simulation.world.Wiring;
import io.respool.system.simulation.world.World;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** One proxy and its servers on the virtual clock, for a test that is about a timer. Waiting costs nothing, and times are exact. */
public final class VirtualRig {
    private static final int PORT = 6380;
    private static final int PATIENCE_MILLIS = 30_000;
    private static final Wiring WIRING = new Wiring(100, 0, 0, 1 << 20);

    private final World world;
    private final SimulatedPlatform platform;
    private final List<LockStepRedis> servers = new ArrayList<>();
    private final List<RespClient> clients = new ArrayList<>();
    private ProxyInternals proxy;
    private boolean drained;

    private VirtualRig(World world) {
        this.world = world;
        platform = new SimulatedPlatform(world, WIRING, 0);
    }

    /** Runs the test, and then requires that the proxy comes back to rest, unless it was drained. */
    public static void run(Consumer<VirtualRig> test) {
        try (World world = new World(1)) {
            VirtualRig rig = new VirtualRig(world);
            world.run(() -> {
                try {
                    test.accept(rig);
                    rig.clients.forEach(RespClient::close);
                    if (!rig.drained) {
                        assertThat(RestCheck.leftovers(rig.proxy, rig.platform, world))
                                .isEmpty();
                    }
                } finally {
                    if (rig.proxy != null) {
                        rig.platform.run(rig.proxy.engine()::close);
                    }
                }
            });
        }
    }

    /** Takes lines for its configuration file. */
    public LockStepRedis startRedis(String... configuration) {
        LockStepRedis redis = new LockStepRedis(world, 7001 + servers.size(), servers, List.of(configuration), false);
        redis.start();
        return redis;
    }

    /** Starts the proxy before the first server, and waits until it is ready. */
    public void startProxy(String scheme, String... settings) {
        List<String> all = new ArrayList<>(List.of("listen=127.0.0.1:" + PORT, "workers=1"));
        all.add("upstream=" + scheme + "://127.0.0.1:" + servers.get(0).port);
        all.addAll(List.of(settings));
        proxy = platform.call(() -> new ProxyInternals(Operator.with(all), platform));
        await(proxy.engine()::isReady);
    }

    /** A client of the proxy that has run those commands. */
    public RespClient connect(String... commands) {
        RespClient client = world.connect(PORT, WIRING, "a client");
        clients.add(client);
        for (String command : commands) {
            client.ok((Object[]) command.split(" ", -1));
        }
        return client;
    }

    public void sleep(long millis) {
        world.sleepMillis(millis);
    }

    /** The proxy's connections to that server whose names begin so. */
    public List<Socket> links(LockStepRedis redis, String name) {
        try (RespClient admin = redis.connect()) {
            return platform.connectionsAmong(
                    redis.port, admin.ok("CLIENT", "LIST").text(), name);
        }
    }

    public long millis() {
        return world.scheduler.nanos() / Scheduler.MILLISECOND;
    }

    public Snapshot snapshot() {
        return platform.call(proxy.engine()::snapshot);
    }

    public long ledgerBytes() {
        return proxy.ledger().total();
    }

    /** Runs the work for that many clients side by side, and waits for all. */
    public void together(int clients, IntConsumer work) {
        List<Fibers.Fiber> fibers = IntStream.range(0, clients)
                .mapToObj(i -> world.fibers.start("client " + i, () -> work.accept(i)))
                .toList();
        await(() -> fibers.stream().allMatch(Fibers.Fiber::isDone));
    }

    public void pause() {
        platform.run(proxy.engine()::pause);
    }

    public void resume() {
        platform.run(proxy.engine()::resume);
    }

    /** Begins a drain. */
    public void drain() {
        drained = true;
        platform.run(proxy.engine()::drain);
    }

    public void reload(String setting, String value) {
        platform.run(() -> proxy.engine().reload(proxy.engine().settings().with(setting, value)));
    }

    public void await(BooleanSupplier condition) {
        assertThat(world.fibers.poll(condition, PATIENCE_MILLIS * Scheduler.MILLISECOND))
                .isTrue();
    }
}
