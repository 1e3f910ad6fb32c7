package io.respool.bench.generator;

import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.respool.bench.measure.RunFailure;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import javax.net.ssl.SSLException;
import org.HdrHistogram.Histogram;
import org.jspecify.annotations.Nullable;

/**
 * One run of the generator: its clients, on one event loop, and the tally of their requests. The public methods and
 * {@link #open} block, and are for the thread that drives the run. The rest belongs to the loop.
 */
public final class Session implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofSeconds(20);
    /** Under the shortest listen backlog of any target. */
    private static final int CONNECTS_AT_ONCE = 250;

    private static final int SOURCES = 16;

    private final EventLoopGroup group = new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
    private final EventLoop loop = group.next();
    private final Bootstrap bootstrap = new Bootstrap().group(loop);
    private final byte[] scratch = new byte[64 * 1024];
    private final CompletableFuture<Throwable> failure = new CompletableFuture<>();
    private final AtomicLong answered = new AtomicLong();
    private final AtomicInteger unfinished = new AtomicInteger();
    private Histogram latencyNanos = new Histogram(3);
    private volatile boolean stopping;
    private int source;

    public Session(Endpoint endpoint) {
        SslContext tls = trusting(endpoint.authority());
        bootstrap.handler(new ChannelInitializer<Channel>() {
            @Override
            protected void initChannel(Channel channel) {
                if (tls != null) {
                    channel.pipeline().addLast(tls.newHandler(channel.alloc(), Endpoint.HOST, endpoint.port()));
                }
                channel.pipeline().addLast(new Connection(channel, scratch, failure::complete));
            }
        });
        Path socket = endpoint.socket();
        if (socket == null) {
            bootstrap
                    .channel(EpollSocketChannel.class)
                    .remoteAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), endpoint.port()));
        } else {
            bootstrap.channel(EpollDomainSocketChannel.class).remoteAddress(new DomainSocketAddress(socket.toFile()));
        }
    }

    /** The latencies since the last call, one for each request. */
    public Histogram takeLatencies() {
        return loop.submit(() -> {
                    Histogram taken = latencyNanos;
                    latencyNanos = new Histogram(3);
                    return taken;
                })
                .syncUninterruptibly()
                .getNow();
    }

    /** Lets the load run for a time, or until it fails. */
    public void runFor(Duration time) {
        Throwable cause = failure.copy()
                .completeOnTimeout(null, time.toNanos(), TimeUnit.NANOSECONDS)
                .join();
        if (cause != null) {
            throw new RunFailure(Objects.toString(cause.getMessage(), cause.toString()), cause);
        }
    }

    /** The requests answered so far. Never blocks. */
    public long answered() {
        return answered.get();
    }

    public void awaitAnswered(long count) {
        await(() -> answered.get() >= count);
    }

    /** Starts no more requests, and makes sure that none of those under way is left without an answer. */
    public void finish() {
        stopping = true;
        await(() -> unfinished.get() == 0);
        runFor(Duration.ZERO);
    }

    @Override
    public void close() {
        group.shutdownGracefully(0, 10, TimeUnit.SECONDS).syncUninterruptibly();
    }

    /** Connects clients, and waits for each to complete its greeting. */
    List<Connection> open(int count, IntFunction<Trip> greeting) {
        Connection[] opened = new Connection[count];
        AtomicInteger greeted = new AtomicInteger();
        for (int next = 0; next < count; next++) {
            int client = next;
            Trip trip = greeting.apply(client);
            await(() -> client - greeted.get() < CONNECTS_AT_ONCE);
            loop.execute(() -> connect(bootstrap, connection -> {
                opened[client] = connection;
                connection.send(trip, greeted::incrementAndGet);
            }));
        }
        await(() -> greeted.get() == count);
        return List.of(opened);
    }

    /**
     * Connects from one of many loopback addresses. One address has ports for only 14,000 short connections a second, and past
     * that rate a connect stalls in the kernel's search for one.
     */
    void connectBriefly(Consumer<Connection> then) {
        source = source % SOURCES + 1;
        InetSocketAddress from = new InetSocketAddress("127.0.1." + source, 0);
        connect(
                bootstrap
                        .clone()
                        .option(EpollChannelOption.IP_BIND_ADDRESS_NO_PORT, true)
                        .localAddress(from),
                then);
    }

    private void connect(Bootstrap how, Consumer<Connection> then) {
        ChannelFuture connecting = how.connect();
        connecting.addListener(done -> {
            if (done.isSuccess()) {
                then.accept(connecting.channel().pipeline().get(Connection.class));
            } else {
                failure.complete(done.cause());
            }
        });
    }

    EventLoop loop() {
        return loop;
    }

    /** Begins something that must come to an {@link #end}, unless the run is finishing. */
    boolean tryBegin() {
        unfinished.incrementAndGet();
        if (stopping) {
            unfinished.decrementAndGet();
            return false;
        }
        return true;
    }

    /** Ends what was begun, which counts as that many requests, all due since the given time. */
    void end(int requests, long sinceNanos) {
        if (requests > 0) {
            latencyNanos.recordValueWithCount(System.nanoTime() - sinceNanos, requests);
            answered.addAndGet(requests);
        }
        unfinished.decrementAndGet();
    }

    private void await(BooleanSupplier condition) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - deadline > 0) {
                throw new RunFailure("left a request unanswered for " + PATIENCE.toSeconds() + " s");
            }
            runFor(Duration.ofMillis(2));
        }
    }

    private static @Nullable SslContext trusting(@Nullable Path authority) {
        try {
            return authority == null
                    ? null
                    : SslContextBuilder.forClient()
                            .trustManager(authority.toFile())
                            .build();
        } catch (SSLException e) {
            throw new UncheckedIOException(e);
        }
    }
}
