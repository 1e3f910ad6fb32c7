package io.respool.testkit;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;

/**
 * A loopback relay that plays a bad network between a client and a server. One thread runs it; any other may call it,
 * and a change is in force when the call returns.
 */
public final class FaultyLink implements AutoCloseable {
    /** Which way bytes travel. */
    public enum Direction {
        TO_SERVER,
        TO_CLIENT
    }

    private static final String LOOPBACK = "127.0.0.1";

    private final EventLoopGroup loop = new MultiThreadIoEventLoopGroup(
            1, new DefaultThreadFactory("faulty-link", true), NioIoHandler.newFactory());
    private final Set<LinkConnection> connections = new LinkedHashSet<>();
    private final int port;
    private Channel listener;
    private volatile int serverPort;
    private volatile boolean dropping;
    private volatile boolean silent;
    private int accepted;
    private int peak;
    private int livePeak;

    volatile long delayNanos;
    volatile long bytesPerSecond;
    volatile BiFunction<Direction, byte[], byte[]> rewriter = (direction, bytes) -> bytes;

    FaultyLink(int port, int serverPort) {
        this.port = port;
        this.serverPort = serverPort;
        listener = listen();
    }

    /** Starts a relay on a free port to the server on that loopback port, which need not be up. */
    public static FaultyLink to(int serverPort) {
        return new FaultyLink(RedisServer.freePort(), serverPort);
    }

    public int port() {
        return port;
    }

    public String url() {
        return "redis://" + LOOPBACK + ":" + port;
    }

    /** Delays each direction by this much. Bytes travel behind one another, so throughput is not limited. */
    public FaultyLink delay(Duration oneWay) {
        delayNanos = oneWay.toNanos();
        return this;
    }

    /** Limits each direction of each connection; zero lifts the limit. */
    public FaultyLink throttle(long bytesPerSecond) {
        this.bytesPerSecond = bytesPerSecond;
        return this;
    }

    /** Passes every chunk read through the function: a way to plant the bugs that a checker must catch. */
    public FaultyLink rewrite(BiFunction<Direction, byte[], byte[]> rewriter) {
        this.rewriter = rewriter;
        return this;
    }

    /** Leads new connections to another server, as a host name that has moved does. Open ones carry on. */
    public void redirect(int serverPort) {
        this.serverPort = serverPort;
    }

    /** Refuses new connections until {@link #restore}. Open ones carry on. */
    public void refuse() {
        listener.close().syncUninterruptibly();
        // A selector lets go of a closed port only at its next turn.
        loop.schedule(() -> {}, 5, TimeUnit.MILLISECONDS).syncUninterruptibly();
    }

    /** Accepts new connections and closes them at once, until {@link #restore}. Open ones carry on. */
    public void acceptAndDrop() {
        dropping = true;
    }

    /** Silences every connection, and new ones until {@link #restore}. Those never reach the server. */
    public void silence() {
        silent = true;
        connections().forEach(LinkConnection::silence);
    }

    /** Relays new connections again. */
    public void restore() {
        dropping = false;
        silent = false;
        if (!listener.isOpen()) {
            listener = listen();
        }
    }

    /** Cuts every open connection. */
    public void cut() {
        connections().forEach(LinkConnection::cut);
    }

    /** The connections that the server holds open, silenced ones included, oldest first. */
    public List<LinkConnection> connections() {
        return call(() -> new ArrayList<>(connections));
    }

    /** How many connections clients have made, dropped ones included. */
    public int accepted() {
        return call(() -> accepted);
    }

    /** The most connections that the server ever held at once. */
    public int peak() {
        return call(() -> peak);
    }

    /** As {@link #peak}, leaving out silenced connections, whose close the server cannot see. */
    public int livePeak() {
        return call(() -> livePeak);
    }

    @Override
    public void close() {
        loop.shutdownGracefully(0, 1, TimeUnit.SECONDS).syncUninterruptibly();
    }

    <T> T call(Callable<T> task) {
        return loop.submit(task).syncUninterruptibly().getNow();
    }

    void run(Runnable task) {
        loop.submit(task).syncUninterruptibly();
    }

    void opened(LinkConnection connection) {
        connections.add(connection);
        peak = Math.max(peak, connections.size());
        livePeak = Math.max(livePeak, (int)
                connections.stream().filter(open -> !open.isSilenced()).count());
    }

    void closed(LinkConnection connection) {
        connections.remove(connection);
    }

    private Channel listen() {
        return new ServerBootstrap()
                .group(loop)
                .channel(NioServerSocketChannel.class)
                .option(ChannelOption.SO_REUSEADDR, true)
                .childOption(ChannelOption.AUTO_READ, false)
                .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
                .childOption(ChannelOption.ALLOCATOR, UnpooledByteBufAllocator.DEFAULT)
                .childHandler(new ChannelInitializer<SocketChannel>() {
                    @Override
                    protected void initChannel(SocketChannel client) {
                        accept(client);
                    }
                })
                .bind(LOOPBACK, port)
                .syncUninterruptibly()
                .channel();
    }

    private void accept(SocketChannel client) {
        accepted++;
        if (dropping) {
            client.close();
        } else if (!silent) {
            new Bootstrap()
                    .group(loop)
                    .channel(NioSocketChannel.class)
                    .option(ChannelOption.ALLOW_HALF_CLOSURE, true)
                    .option(ChannelOption.ALLOCATOR, UnpooledByteBufAllocator.DEFAULT)
                    .handler(new ChannelInitializer<SocketChannel>() {
                        @Override
                        protected void initChannel(SocketChannel server) {
                            LinkConnection.join(FaultyLink.this, client, server);
                        }
                    })
                    .connect(LOOPBACK, serverPort);
        }
    }
}
