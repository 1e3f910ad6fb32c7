package io.respool.net;

import io.netty.channel.Channel;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.ServerChannel;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollDatagramChannel;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.DatagramChannel;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.channel.socket.nio.NioDomainSocketChannel;
import io.netty.channel.socket.nio.NioServerDomainSocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.channel.uring.IoUring;
import io.netty.channel.uring.IoUringDatagramChannel;
import io.netty.channel.uring.IoUringDomainSocketChannel;
import io.netty.channel.uring.IoUringIoHandler;
import io.netty.channel.uring.IoUringServerDomainSocketChannel;
import io.netty.channel.uring.IoUringServerSocketChannel;
import io.netty.channel.uring.IoUringSocketChannel;
import io.respool.config.ConfigException;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.util.Locale;

/** A socket implementation: an I/O handler and the channel classes that go with it. */
public enum Transport {
    EPOLL,
    IO_URING,
    NIO;

    private static final int RING_SIZE = 4096;

    /** The transport that the setting names. */
    public static Transport named(String name) {
        if (name.equals("auto")) {
            return Epoll.isAvailable() ? EPOLL : NIO;
        }
        Transport transport = valueOf(name.toUpperCase(Locale.ROOT));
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

    public IoHandlerFactory handler() {
        return switch (this) {
            case EPOLL -> EpollIoHandler.newFactory();
            case IO_URING -> IoUringIoHandler.newFactory(RING_SIZE);
            case NIO -> NioIoHandler.newFactory();
        };
    }

    public ServerChannel newListener(boolean unix) {
        return switch (this) {
            case EPOLL -> unix ? new EpollServerDomainSocketChannel() : new EpollServerSocketChannel();
            case IO_URING -> unix ? new IoUringServerDomainSocketChannel() : new IoUringServerSocketChannel();
            case NIO -> unix ? new NioServerDomainSocketChannel() : new NioServerSocketChannel();
        };
    }

    SocketChannel newTcpSocket() {
        return switch (this) {
            case EPOLL -> new EpollSocketChannel();
            case IO_URING -> new IoUringSocketChannel();
            case NIO -> new NioSocketChannel();
        };
    }

    Channel newUnixSocket() {
        return switch (this) {
            case EPOLL -> new EpollDomainSocketChannel();
            case IO_URING -> new IoUringDomainSocketChannel();
            case NIO -> new NioDomainSocketChannel();
        };
    }

    DatagramChannel newDatagramSocket() {
        return switch (this) {
            case EPOLL -> new EpollDatagramChannel();
            case IO_URING -> new IoUringDatagramChannel();
            case NIO -> new NioDatagramChannel();
        };
    }

    public SocketAddress unixAddress(String path) {
        return this == NIO ? UnixDomainSocketAddress.of(path) : new DomainSocketAddress(path);
    }

    /** Whether a read is over, and its buffer free again, before the loop starts another. */
    boolean readsOneAtATime() {
        return this != IO_URING;
    }

    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
