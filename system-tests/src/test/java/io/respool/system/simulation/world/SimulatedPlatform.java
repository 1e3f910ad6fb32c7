package io.respool.system.simulation.world;

import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.channel.ServerChannel;
import io.netty.resolver.dns.DnsNameResolverBuilder;
import io.netty.util.concurrent.Ticker;
import io.respool.net.Platform;
import io.respool.net.Transport;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** The machine of one simulated proxy: its clock, its chance, its threads and its sockets. */
public final class SimulatedPlatform implements Platform, Transport {
    private static final long LONGEST_CALL_NANOS = 300 * Scheduler.SECOND;

    /** More than Redis answers to the first commands on a connection. */
    private static final int GREETING_BYTES = 1000;

    final Network network;
    final Wiring upstream;

    /** The connections that the proxy has opened. */
    final List<Socket> dialled = new ArrayList<>();

    private final Scheduler scheduler;
    private final Fibers fibers;
    private final RandomGenerator random;
    private final int lagMicros;
    private final List<SimulatedLoop> loops = new ArrayList<>();

    /** Steps that would each have a thread. They may block and take locks, so each begins when the last has ended. */
    private final Queue<Runnable> background = new ArrayDeque<>();

    private final Ticker clock = new Ticker() {
        @Override
        public long initialNanoTime() {
            return 0;
        }

        @Override
        public long nanoTime() {
            return scheduler.nanos() + skippedNanos;
        }

        @Override
        public void sleep(long delay, TimeUnit unit) {
            throw new UnsupportedOperationException();
        }
    };

    private SimulatedLoop current;
    private long skippedNanos;

    /**
     * @param upstream the network between the proxy and Redis
     * @param lagMicros the longest that work waits for its loop's turn
     */
    public SimulatedPlatform(World world, Wiring upstream, int lagMicros) {
        this.upstream = upstream;
        this.lagMicros = lagMicros;
        network = world.network;
        scheduler = world.scheduler;
        fibers = world.fibers;
        random = scheduler.newRandom();
    }

    /** Calls the proxy as its owner's thread would, and has this fiber wait for the result. */
    public <T> T call(Supplier<T> step) {
        CompletableFuture<T> result = new CompletableFuture<>();
        Fibers.Fiber caller = fibers.current();
        inBackground(() -> {
            try {
                result.complete(step.get());
            } catch (RuntimeException e) {
                result.completeExceptionally(e);
            }
            caller.wake();
        });
        fibers.await(result::isDone, 2 * LONGEST_CALL_NANOS);
        return result.getNow(null);
    }

    public void run(Runnable step) {
        call(() -> {
            step.run();
            return null;
        });
    }

    /** Puts the proxy's clock forward, but not that of Redis, to which the proxy would seem to have stood still. */
    public void skip(Duration time) {
        skippedNanos += time.toNanos();
        loops.forEach(loop -> loop.wake(0));
    }

    /** About how long a request takes from the proxy to Redis and back. */
    public long roundTripNanos() {
        return (2L * upstream.latencyMicros() + upstream.jitterMicros() + lagMicros) * Scheduler.MICROSECOND;
    }

    public long openConnections() {
        return dialled.stream().filter(socket -> !socket.isClosed()).count();
    }

    /** The proxy's open connections to that port. */
    public List<Socket> connectionsTo(int port) {
        return dialled.stream()
                .filter(socket -> socket.remotePort == port && !socket.isClosed())
                .toList();
    }

    /**
     * How many of its connections that server holds. Those that the proxy has closed, unheard, count too, but for one:
     * a connection has to be opened beside them to kill them. Nor can it kill one whose greeting was never answered.
     *
     * @param sinceMillis closed ones that were opened before this do not count
     */
    public int connectionsHeldBy(int port, long sinceMillis) {
        dialled.removeIf(socket -> socket.peer().isClosed() && socket.isClosed());
        int open = 0;
        int ghosts = 0;
        for (Socket socket : dialled) {
            if (socket.remotePort == port && !socket.peer().isClosed()) {
                open += socket.isClosed() ? 0 : 1;
                ghosts += socket.isClosed()
                                && socket.openedMillis >= sinceMillis
                                && socket.in.totalRead() > GREETING_BYTES
                        ? 1
                        : 0;
            }
        }
        return open + Math.max(0, ghosts - 1);
    }

    SimulatedLoop current() {
        return current;
    }

    void enter(SimulatedLoop loop, Runnable turn) {
        current = loop;
        try {
            turn.run();
        } finally {
            current = null;
        }
    }

    @Override
    public Ticker clock() {
        return clock;
    }

    @Override
    public RandomGenerator random() {
        return random;
    }

    @Override
    public Transport transport(String name) {
        return this;
    }

    @Override
    public void inBackground(Runnable step) {
        background.add(step);
        if (background.size() == 1) {
            scheduler.after(0, this::runBackground);
        }
    }

    private void runBackground() {
        background.element().run();
        background.remove();
        if (!background.isEmpty()) {
            scheduler.after(0, this::runBackground);
        }
    }

    @Override
    public void sleep(long nanos) {
        current.sleep(nanos);
    }

    @Override
    public <T> CompletableFuture<T> completeOnTimeout(CompletableFuture<T> future, T value, long nanos) {
        scheduler.after(nanos, () -> future.complete(value));
        return future;
    }

    @Override
    public <T> T await(CompletableFuture<T> result) {
        if (current != null || fibers.current() != null) {
            throw new IllegalStateException("a loop or a fiber must not block on the proxy");
        }
        scheduler.runUntil(result::isDone, LONGEST_CALL_NANOS, "a call of the proxy");
        return result.join();
    }

    @Override
    public List<EventLoop> newLoops(int count, String name, Ticker unused) {
        List<SimulatedLoop> made = Stream.generate(() -> new SimulatedLoop(this, scheduler, lagMicros))
                .limit(count)
                .toList();
        loops.addAll(made);
        return List.copyOf(made);
    }

    @Override
    public ServerChannel newListener(boolean unix) {
        return new SimulatedListener(this);
    }

    @Override
    public Channel newSocket(boolean unix) {
        return new SimulatedChannel(this, null, null);
    }

    @Override
    public void acceptQueued(ServerChannel listener, int queueLength) {
        ((SimulatedListener) listener).acceptQueued();
    }

    @Override
    public boolean readsOneAtATime() {
        return true;
    }

    @Override
    public String label() {
        return "simulated";
    }

    @Override
    public void keepAlive(Channel socket, Duration period) {}

    @Override
    public void sharePort(ServerChannel listener) {
        throw new UnsupportedOperationException("reuse-port is not simulated");
    }

    @Override
    public SocketAddress unixAddress(String path) {
        throw new UnsupportedOperationException("Unix sockets are not simulated");
    }

    @Override
    public DnsNameResolverBuilder newResolver() {
        throw new UnsupportedOperationException("DNS is not simulated");
    }

    /** Those to that port whose names, in that answer to CLIENT LIST, begin so. */
    public List<Socket> connectionsAmong(int port, String clientList, String name) {
        List<String> listed = clientList
                .lines()
                .filter(line -> line.contains(" name=" + name))
                .toList();
        return connectionsTo(port).stream()
                .filter(link -> listed.stream().anyMatch(line -> line.contains(":" + link.localPort + " ")))
                .toList();
    }
}
