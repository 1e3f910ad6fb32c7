package io.respool.server.admin;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioChannelOption;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.Supplier;

/** The admin HTTP endpoint, on threads of its own so that it never delays a client. */
public final class AdminServer implements AutoCloseable {
    private static final int MAX_CONNECTIONS = 128;
    private static final int MAX_BODY_BYTES = 8192;

    private final EventLoopGroup loop = new MultiThreadIoEventLoopGroup(
            1, new DefaultThreadFactory("respool-admin", true), NioIoHandler.newFactory());
    private final ExecutorService executor = new ThreadPoolExecutor(
            1,
            1,
            0,
            SECONDS,
            new ArrayBlockingQueue<>(MAX_CONNECTIONS),
            new DefaultThreadFactory("respool-admin-task", true));
    /** Oldest first. Confined to the loop. */
    private final Set<Channel> connections = new LinkedHashSet<>();

    private final Address address;

    /**
     * Listens on the proxy's admin address.
     *
     * @param reload reloads the settings and says what changed, or throws {@link ConfigException}
     * @throws ConfigException if the address cannot be used
     */
    public AdminServer(Proxy proxy, Supplier<String> reload) {
        Address wanted = proxy.settings().get(Settings.ADMIN);
        InetSocketAddress socket = new InetSocketAddress(wanted.host(), wanted.port());
        if (socket.isUnresolved()) {
            throw failure("cannot listen on " + wanted + ": unknown host");
        }
        AdminRoutes routes = new AdminRoutes(proxy, reload, executor);
        boolean local = socket.getAddress().isLoopbackAddress();
        ServerBootstrap bootstrap = new ServerBootstrap();
        if (proxy.settings().get(Settings.REUSE_PORT)) {
            bootstrap.option(NioChannelOption.of(StandardSocketOptions.SO_REUSEPORT), true);
        }
        ChannelFuture bound = bootstrap
                .group(loop)
                .channel(NioServerSocketChannel.class)
                .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        admit(channel);
                        channel.pipeline()
                                .addLast(
                                        new HttpServerCodec(),
                                        new HttpObjectAggregator(MAX_BODY_BYTES),
                                        new AdminConnection(routes, local));
                    }
                })
                .bind(socket)
                .awaitUninterruptibly();
        if (!bound.isSuccess()) {
            throw failure("cannot listen on " + wanted + ": " + bound.cause().getMessage());
        }
        address =
                new Address(wanted.host(), ((InetSocketAddress) bound.channel().localAddress()).getPort());
    }

    /** Where it listens, with the real port where 0 was asked for. */
    public Address address() {
        return address;
    }

    /** The oldest connection makes room, so that idle ones can neither lock out a health check nor use up files. */
    private void admit(Channel channel) {
        if (connections.size() >= MAX_CONNECTIONS) {
            connections.iterator().next().close();
        }
        connections.add(channel);
        channel.closeFuture().addListener(closed -> connections.remove(channel));
    }

    private ConfigException failure(String message) {
        close();
        return new ConfigException("admin: " + message);
    }

    /** Lets the answers in hand go out first: that of POST /drain may be one. */
    @Override
    public void close() {
        executor.shutdown();
        try {
            executor.awaitTermination(2, SECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        loop.submit(() -> {}).awaitUninterruptibly();
        loop.shutdownGracefully(0, 1, SECONDS).awaitUninterruptibly();
    }
}
