package io.respool.proxy;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFactory;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.ServerChannel;
import io.netty.util.NetUtil;
import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.net.Failures;
import io.respool.net.RepeatLog;
import io.respool.net.Transport;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** The client ports. */
final class Listeners {
    private static final int BACKLOG = 65535;
    private static final long ACCEPT_PAUSE_MILLIS = 200;

    private final List<Channel> channels = new ArrayList<>();
    private final List<Address> addresses = new ArrayList<>();
    private final EventLoopGroup group;
    private final Transport transport;
    private final RepeatLog log;

    Listeners(EventLoopGroup group, Transport transport, RepeatLog log) {
        this.group = group;
        this.transport = transport;
        this.log = log;
    }

    /** Listens there, giving each new connection to the consumer on that connection's loop. */
    synchronized void open(Address address, Consumer<Channel> accepted) {
        ChannelFactory<ServerChannel> factory = () -> transport.newListener(address.isUnix());
        ServerBootstrap bootstrap = new ServerBootstrap()
                .group(group)
                .channelFactory(factory)
                .option(ChannelOption.SO_BACKLOG, BACKLOG)
                .handler(new AcceptFailures())
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        accepted.accept(channel);
                    }
                });
        ChannelFuture bound = bootstrap.bind(socketAddress(address)).awaitUninterruptibly();
        if (!bound.isSuccess()) {
            throw cannotListen(address, Failures.describe(bound.cause()).replaceFirst(".*: ", ""));
        }
        channels.add(bound.channel());
        addresses.add(
                bound.channel().localAddress() instanceof InetSocketAddress local
                        ? new Address(address.host(), local.getPort())
                        : address);
    }

    private SocketAddress socketAddress(Address address) {
        if (address.isUnix()) {
            removeStaleSocket(address);
            return transport.unixAddress(address.host());
        }
        var literal = NetUtil.createInetAddressFromIpAddressString(address.host());
        InetSocketAddress resolved = literal == null
                ? new InetSocketAddress(address.host(), address.port())
                : new InetSocketAddress(literal, address.port());
        if (resolved.isUnresolved()) {
            throw cannotListen(address, "unknown host");
        }
        return resolved;
    }

    /** Binding would replace whatever is at the path, so only a socket that nobody answers on may be there. */
    private static void removeStaleSocket(Address address) {
        Path path = Path.of(address.host());
        try {
            if (!Files.exists(path, LinkOption.NOFOLLOW_LINKS)) {
                return;
            }
            if (!Files.readAttributes(path, BasicFileAttributes.class, LinkOption.NOFOLLOW_LINKS)
                    .isOther()) {
                throw cannotListen(address, "a file that is not a socket is in the way");
            }
            if (isAnswered(path)) {
                throw cannotListen(address, "Address already in use");
            }
            Files.delete(path);
        } catch (IOException e) {
            throw cannotListen(address, Failures.describe(e));
        }
    }

    private static boolean isAnswered(Path socket) {
        try (SocketChannel probe = SocketChannel.open(UnixDomainSocketAddress.of(socket))) {
            return probe.isConnected();
        } catch (IOException e) {
            return false;
        }
    }

    private static ConfigException cannotListen(Address address, String cause) {
        return new ConfigException("listen: cannot listen on " + address + ": " + cause);
    }

    synchronized List<Address> addresses() {
        return List.copyOf(addresses);
    }

    synchronized void close() {
        channels.forEach(Channel::close);
        channels.clear();
    }

    /** Out of file descriptors, an accept fails at once and for ever, so accepting pauses. */
    private final class AcceptFailures extends ChannelInboundHandlerAdapter {
        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            log.warn(
                    "accept",
                    "cannot accept a client: " + Failures.describe(cause) + " (see ulimit -n and max-clients)");
            context.channel().config().setAutoRead(false);
            context.executor()
                    .schedule(
                            () -> context.channel().config().setAutoRead(true),
                            ACCEPT_PAUSE_MILLIS,
                            TimeUnit.MILLISECONDS);
        }
    }
}
