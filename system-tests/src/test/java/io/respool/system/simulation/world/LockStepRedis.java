package io.respool.system.simulation.world;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.respool.testkit.Io;
import io.respool.testkit.Quirk;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** A real Redis or Sentinel on a simulated port. It runs when bytes arrive or its timer is due, and takes no time. */
public final class LockStepRedis {
    /** How long a byte takes from one server to another. */
    private static final long SERVER_LATENCY_NANOS = 2 * Scheduler.MILLISECOND;

    /** Redis reads its own memory use for INFO, so that reply's length varies. */
    private static final String VARYING = "used_memory:";

    private static final String RUN_ID = "run_id:";

    public final int port;

    private final World world;
    private final Path folder;
    private final List<String> arguments;
    private final Alarm alarm;
    private final List<Bridge> bridges = new ArrayList<>();
    private final List<LockStepRedis> peers;
    private final ByteBuffer output = ByteBuffer.allocateDirect(256 << 10);

    private LockStepProcess process;
    private boolean starting;
    private boolean frozen;
    private long computesUntilNanos;

    /** How it differs from Redis, on all connections but those of {@link #connect}. */
    public List<Quirk> quirks = List.of();

    /** Whether the connections that open now are told another run_id. */
    public boolean disguised;

    /** Called after each of its steps. */
    public Runnable afterStep = () -> {};

    /**
     * @param peers the servers that it may talk to, which it joins
     * @param configuration the lines of its file, which a Sentinel rewrites
     */
    public LockStepRedis(
            World world, int port, List<LockStepRedis> peers, List<String> configuration, boolean sentinel) {
        this.world = world;
        this.port = port;
        this.peers = peers;
        folder = Io.get(() -> Files.createDirectory(world.folder.resolve("redis-" + port)));
        alarm = new Alarm(world.scheduler, this::run);
        List<String> lines = new ArrayList<>(List.of("port " + port, "bind 127.0.0.1", "logfile log"));
        lines.addAll(List.of("jemalloc-bg-thread no", "ignore-warnings ARM64-COW-BUG"));
        lines.addAll(configuration);
        write("redis.conf", lines);
        arguments = sentinel ? List.of("redis.conf", "--sentinel") : List.of("redis.conf");
        world.servers.add(this);
        peers.add(this);
    }

    /** Puts a file into its folder. */
    public void write(String name, List<String> lines) {
        Io.run(() -> Files.write(folder.resolve(name), lines));
    }

    /** Adds a line to its file, for its next start. */
    public void configure(String line) {
        Io.run(() -> Files.write(folder.resolve("redis.conf"), List.of(line), StandardOpenOption.APPEND));
    }

    public String log() {
        return Io.get(() -> Files.readString(folder.resolve("log"), ISO_8859_1));
    }

    /** Starts it, from its files as it left them. */
    public void start() {
        process = new LockStepProcess(world.folder, folder, port, world.scheduler.nanos(), arguments);
        starting = true;
        world.network.listen(port, this::accept);
        alarm.ringAfter(0);
    }

    /** As by SIGKILL. */
    public void kill() {
        if (process != null) {
            process.kill();
            process = null;
            frozen = false;
            world.network.unlisten(port);
            bridges.forEach(Bridge::close);
            bridges.clear();
            tellPeers();
        }
    }

    public boolean isRunning() {
        return process != null;
    }

    /** As by SIGSTOP and SIGCONT. */
    public void setFrozen(boolean value) {
        frozen = value;
        alarm.ringAfter(0);
    }

    public RespClient connect() {
        return world.connect(port, Wiring.NEAR, "the simulation");
    }

    private void accept(Socket socket) {
        bridges.add(new Bridge(socket));
        socket.in.onReadable = () -> alarm.ringAfter(0);
        socket.out.onWritable = socket.in.onReadable;
        alarm.ringAfter(0);
    }

    private void run() {
        if (process == null || frozen) {
            return;
        }
        long now = world.scheduler.nanos();
        if (now < computesUntilNanos) {
            alarm.ringAfter(computesUntilNanos - now);
            return;
        }
        // Another server may connect to any of them in its first step.
        peers.forEach(LockStepRedis::awaitStart);
        bridges.forEach(Bridge::feed);
        LockStepProcess.Report report = step(now);
        boolean more = false;
        for (Bridge bridge : bridges) {
            more |= bridge.drain();
        }
        bridges.removeIf(bridge -> bridge.socket.isClosed());
        afterStep.run();
        if (report.toldServers()) {
            tellPeers();
        }
        computesUntilNanos = report.computing() ? now + report.waitMillis() * Scheduler.MILLISECOND : 0;
        if (more || report.waitMillis() >= 0) {
            alarm.ringAfter(more ? 10 * Scheduler.MICROSECOND : report.waitMillis() * Scheduler.MILLISECOND);
        }
    }

    private void awaitStart() {
        if (starting && process != null) {
            starting = false;
            explained(process::awaitReport);
        }
    }

    private LockStepProcess.Report step(long now) {
        return explained(() -> process.step(now));
    }

    private LockStepProcess.Report explained(Supplier<LockStepProcess.Report> turn) {
        try {
            return turn.get();
        } catch (UncheckedIOException e) {
            List<String> last = log().lines()
                    .filter(line -> line.matches(".*(==> |crashed by|Guru|FATAL|>>>).*"))
                    .toList();
            throw new Crashed("Redis on " + port + " has exited: " + last);
        }
    }

    /** The process has ended by itself. */
    public static final class Crashed extends RuntimeException {
        Crashed(String message) {
            super(message);
        }
    }

    private void tellPeers() {
        for (LockStepRedis peer : peers) {
            if (peer != this) {
                peer.alarm.ringAfter(SERVER_LATENCY_NANOS);
            }
        }
    }

    /** Carries bytes between a simulated socket and a real one to the process. */
    private final class Bridge {
        final Socket socket;
        private SocketChannel real;
        private ByteChannel bytes;
        private boolean inputEnded;
        private final boolean toldOtherId = disguised;

        Bridge(Socket socket) {
            this.socket = socket;
        }

        void feed() {
            try {
                if (real == null) {
                    real = SocketChannel.open(StandardProtocolFamily.UNIX);
                    real.bind(UnixDomainSocketAddress.of(world.folder.resolve("" + socket.remotePort)));
                    real.connect(UnixDomainSocketAddress.of(world.folder.resolve("" + port)));
                    real.configureBlocking(false);
                    bytes = quirks.isEmpty() || socket.in.wiring == Wiring.NEAR ? real : new Rewriting(real, quirks);
                }
                socket.in.read(this::pass);
                if (socket.in.end() == Pipe.End.RESET) {
                    close();
                } else if (socket.in.end() == Pipe.End.FINISHED && !inputEnded) {
                    inputEnded = true;
                    real.shutdownOutput();
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        private void pass(ByteBuffer piece) {
            try {
                bytes.write(piece);
            } catch (IOException closedByRedis) {
                // Its last replies are still to be read.
                piece.position(piece.limit());
            }
        }

        /** Says whether another step would move more bytes. */
        boolean drain() {
            long moved = 0;
            try {
                while (!socket.isClosed() && socket.out.room() > 0) {
                    int count = bytes.read(output.clear().limit(Math.min(output.capacity(), socket.out.room())));
                    if (count < 0) {
                        close();
                    } else if (count == 0) {
                        break;
                    } else {
                        moved += count;
                        int id = toldOtherId ? text(output.slice(0, count)).indexOf(RUN_ID) : -1;
                        if (id >= 0 && id + RUN_ID.length() < count) {
                            output.put(id + RUN_ID.length(), (byte) 'x');
                        }
                        socket.write(output.flip(), count < 500 || !text(output).contains(VARYING));
                    }
                }
                if (!socket.isClosed()
                        && socket.out.room() <= 0
                        && socket.peer().isClosed()) {
                    discardOutput();
                }
            } catch (IOException reset) {
                close();
            }
            boolean unwritten = bytes instanceof Rewriting rewriting && rewriting.hasUnwritten();
            return !socket.isClosed() && (moved > 32 << 10 || socket.in.hasBytes() || unwritten);
        }

        /** Nobody will read it, and behind it may be the server's close, which frees a place there. */
        private void discardOutput() throws IOException {
            int count;
            do {
                count = bytes.read(output.clear());
            } while (count > 0);
            if (count < 0) {
                close();
            }
        }

        private static String text(ByteBuffer bytes) {
            return ISO_8859_1
                    .decode(bytes.slice(0, Math.min(bytes.limit(), 4000)))
                    .toString();
        }

        void close() {
            socket.close(false);
            if (real != null) {
                Io.run(real::close);
            }
        }
    }
}
