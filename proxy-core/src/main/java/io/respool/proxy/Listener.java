package io.respool.proxy;

import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.ServerChannel;
import io.netty.util.NetUtil;
import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.net.Failures;
import io.respool.net.Platform;
import io.respool.net.Transport;
import io.respool.pool.EventLoops;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One client port. It can pass from one pool to another without being closed. Not to be called on a loop. */
final class Listener {
    private static final int BACKLOG = 65535;
    private static final long ACCEPT_PAUSE_MILLIS = 200;

    private final Address wanted;
    private final Optional<Integer> socketMode;
    private final Platform platform;
    private final Transport transport;
    private final ServerChannel channel;
    private final Address address;
    private final @Nullable SocketFile file;
    private volatile @Nullable Admission admission;

    /** Binds the address. Clients wait in the kernel's queue until {@link #serve}. */
    Listener(EventLoops loops, Address wanted, Settings settings) {
        this.wanted = wanted;
        socketMode = settings.get(Settings.SOCKET_MODE);
        platform = loops.platform;
        transport = loops.transport;
        file = wanted.isUnix() ? new SocketFile(wanted.host()) : null;
        channel = transport.newListener(wanted.isUnix());
        channel.config().setAutoRead(false).setOption(ChannelOption.SO_BACKLOG, BACKLOG);
        channel.pipeline().addLast(new Acceptor());
        platform.awaitEnd(loops.nextAcceptor().register(channel)).syncUninterruptibly();
        boolean shared = settings.get(Settings.REUSE_PORT);
        try {
            if (file != null) {
                file.requireFree(shared);
                bind(transport.unixAddress(file.draft()));
                file.publish(socketMode);
            } else {
                if (shared) {
                    transport.sharePort(channel);
                }
                bind(resolve(wanted));
            }
        } catch (IOException e) {
            platform.awaitEnd(channel.close());
            throw new ConfigException(
                    settings.aboutPool("listen: cannot listen on " + wanted + ": " + e.getMessage()), e);
        }
        address = channel.localAddress() instanceof InetSocketAddress local
                ? new Address(wanted.host(), local.getPort())
                : wanted;
    }

    private void bind(SocketAddress local) throws IOException {
        ChannelFuture bound = platform.awaitEnd(channel.bind(local));
        if (!bound.isSuccess()) {
            throw new IOException(Failures.describe(bound.cause()).replaceFirst(".*: ", ""), bound.cause());
        }
    }

    private static InetSocketAddress resolve(Address address) throws IOException {
        InetAddress literal = NetUtil.createInetAddressFromIpAddressString(address.host());
        InetSocketAddress resolved = literal == null
                ? new InetSocketAddress(address.host(), address.port())
                : new InetSocketAddress(literal, address.port());
        if (resolved.isUnresolved()) {
            throw new IOException("unknown host");
        }
        return resolved;
    }

    /** With the real port where 0 was asked for. */
    Address address() {
        return address;
    }

    /** Whether this is what a pool with those settings would bind for that address. */
    boolean suits(Address other, Settings otherSettings) {
        return wanted.port() != 0
                && wanted.equals(other)
                && (file == null || socketMode.equals(otherSettings.get(Settings.SOCKET_MODE)));
    }

    /** Gives new clients to that pool from now on. */
    void serve(Admission next) {
        admission = next;
        channel.config().setAutoRead(true);
    }

    /** Closes the port, unless another pool has taken it over. */
    void closeFor(@Nullable Admission owner) {
        if (admission != owner || !channel.isOpen()) {
            return;
        }
        if (file != null) {
            file.remove();
        }
        channel.eventLoop().execute(() -> {
            // The kernel resets what is still in the queue, though to those clients the connect has succeeded.
            if (owner != null && channel.isOpen()) {
                transport.acceptQueued(channel, BACKLOG);
            }
            channel.close();
        });
        platform.awaitEnd(channel.closeFuture());
    }

    private final class Acceptor extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext context, Object accepted) {
            Objects.requireNonNull(admission).accept((Channel) accepted, address);
        }

        /** Out of file descriptors, an accept fails at once and for ever, so accepting pauses. */
        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            Objects.requireNonNull(admission).acceptFailed(cause);
            channel.config().setAutoRead(false);
            context.executor()
                    .schedule(() -> channel.config().setAutoRead(true), ACCEPT_PAUSE_MILLIS, TimeUnit.MILLISECONDS);
        }
    }
}
