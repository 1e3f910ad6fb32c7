package io.respool.net;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.IoHandle;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.ServerChannel;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollDatagramChannel;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollIoEvent;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollIoOps;
import io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.AbstractNioChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.DatagramChannel;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioChannelOption;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.channel.socket.nio.NioDomainSocketChannel;
import io.netty.channel.socket.nio.NioServerDomainSocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.channel.unix.UnixChannelOption;
import io.netty.channel.uring.IoUring;
import io.netty.channel.uring.IoUringChannelOption;
import io.netty.channel.uring.IoUringDatagramChannel;
import io.netty.channel.uring.IoUringDomainSocketChannel;
import io.netty.channel.uring.IoUringIoHandler;
import io.netty.channel.uring.IoUringServerDomainSocketChannel;
import io.netty.channel.uring.IoUringServerSocketChannel;
import io.netty.channel.uring.IoUringSocketChannel;
import io.netty.resolver.dns.DnsNameResolverBuilder;
import io.netty.util.concurrent.Ticker;
import io.respool.config.ConfigException;
import java.net.SocketAddress;
import java.net.StandardSocketOptions;
import java.net.UnixDomainSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicInteger;
import jdk.net.ExtendedSocketOptions;

/** Netty's socket implementations. */
public enum NettyTransport implements Transport {
    EPOLL,
    IO_URING,
    NIO;

    private static final int RING_SIZE = 4096;
    private static final int KEEPALIVE_PROBES = 3;

    /** The transport that the setting names. */
    public static NettyTransport named(String name) {
        if (name.equals("auto")) {
            return Epoll.isAvailable() ? EPOLL : NIO;
        }
        NettyTransport transport = valueOf(name.toUpperCase(Locale.ROOT));
        Throwable cause = switch (transport) {
            case EPOLL -> Epoll.unavailabilityCause();
            case IO_URING -> IoUring.unavailabilityCause();
            case NIO -> null;
        };
        if (cause != null) {
            throw new ConfigException("transport: " + name + " is not available here: " + cause.getMessage(), cause);
        }
        return transport;
    }

    @Override
    public List<EventLoop> newLoops(int count, String name, Ticker clock) {
        List<EventLoop> loops = new ArrayList<>();
        TurnLoop.group(count, name, handler(), clock).forEach(loop -> loops.add((EventLoop) loop));
        return loops;
    }

    IoHandlerFactory handler() {
        return switch (this) {
            case EPOLL -> EpollIoHandler.newFactory();
            case IO_URING -> IoUringIoHandler.newFactory(RING_SIZE);
            case NIO -> NioIoHandler.newFactory();
        };
    }

    @Override
    public ServerChannel newListener(boolean unix) {
        return switch (this) {
            case EPOLL -> unix ? new EpollServerDomainSocketChannel() : new EpollServerSocketChannel();
            case IO_URING -> unix ? new IoUringServerDomainSocketChannel() : new IoUringServerSocketChannel();
            case NIO -> unix ? new NioServerDomainSocketChannel() : new NioServerSocketChannel();
        };
    }

    @Override
    public void sharePort(ServerChannel listener) {
        listener.config()
                .setOption(
                        this == NIO
                                ? NioChannelOption.of(StandardSocketOptions.SO_REUSEPORT)
                                : UnixChannelOption.SO_REUSEPORT,
                        true);
    }

    /** io_uring accepts only in the background, so there it does nothing. */
    @Override
    public void acceptQueued(ServerChannel listener, int queueLength) {
        AtomicInteger accepted = new AtomicInteger();
        listener.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext context, Object connection) {
                accepted.incrementAndGet();
                context.fireChannelRead(connection);
            }
        });
        // Netty takes only a few for each event, so it is told that the socket is readable until it finds none.
        for (int before = -1; accepted.get() > before && accepted.get() < queueLength; ) {
            before = accepted.get();
            switch (this) {
                case EPOLL -> ((IoHandle) listener.unsafe()).handle(null, (EpollIoEvent) () -> EpollIoOps.EPOLLIN);
                case NIO -> ((AbstractNioChannel.NioUnsafe) listener.unsafe()).read();
                case IO_URING -> {}
            }
        }
    }

    @Override
    public void keepAlive(Channel socket, Duration period) {
        if (period.isZero()) {
            return;
        }
        List<ChannelOption<Integer>> options = switch (this) {
            case EPOLL ->
                List.of(
                        EpollChannelOption.TCP_KEEPIDLE,
                        EpollChannelOption.TCP_KEEPINTVL,
                        EpollChannelOption.TCP_KEEPCNT);
            case IO_URING ->
                List.of(
                        IoUringChannelOption.TCP_KEEPIDLE,
                        IoUringChannelOption.TCP_KEEPINTVL,
                        IoUringChannelOption.TCP_KEEPCNT);
            case NIO ->
                List.of(
                        NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPIDLE),
                        NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPINTERVAL),
                        NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPCOUNT));
        };
        int seconds = (int) period.toSeconds();
        socket.config().setOption(options.get(0), seconds);
        socket.config().setOption(options.get(1), Math.max(1, seconds / KEEPALIVE_PROBES));
        socket.config().setOption(options.get(2), KEEPALIVE_PROBES);
        socket.config().setOption(ChannelOption.SO_KEEPALIVE, true);
    }

    @Override
    public Channel newSocket(boolean unix) {
        return unix ? newUnixSocket() : newTcpSocket();
    }

    @Override
    public DnsNameResolverBuilder newResolver() {
        return new DnsNameResolverBuilder()
                .datagramChannelFactory(this::newDatagramSocket)
                .socketChannelFactory(this::newTcpSocket);
    }

    private SocketChannel newTcpSocket() {
        return switch (this) {
            case EPOLL -> new EpollSocketChannel();
            case IO_URING -> new IoUringSocketChannel();
            case NIO -> new NioSocketChannel();
        };
    }

    private Channel newUnixSocket() {
        return switch (this) {
            case EPOLL -> new EpollDomainSocketChannel();
            case IO_URING -> new IoUringDomainSocketChannel();
            case NIO -> new NioDomainSocketChannel();
        };
    }

    private DatagramChannel newDatagramSocket() {
        return switch (this) {
            case EPOLL -> new EpollDatagramChannel();
            case IO_URING -> new IoUringDatagramChannel();
            case NIO -> new NioDatagramChannel();
        };
    }

    @Override
    public SocketAddress unixAddress(String path) {
        return this == NIO ? UnixDomainSocketAddress.of(path) : new DomainSocketAddress(path);
    }

    @Override
    public boolean readsOneAtATime() {
        return this != IO_URING;
    }

    @Override
    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
