package io.respool.proxy;

import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.codec.haproxy.HAProxyMessage;
import io.netty.handler.codec.haproxy.HAProxyMessageDecoder;
import io.netty.handler.ssl.SslContext;
import io.netty.util.NetUtil;
import io.respool.client.LoopClients;
import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.metrics.CloseReason;
import io.respool.net.Failures;
import io.respool.net.Transport;
import io.respool.pool.Pool;
import io.respool.resp.Resp;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Takes a new connection to one of its pool's loops, and there through the client limit, the PROXY header and TLS. */
final class Admission {
    private static final byte[] FULL = Resp.error("ERR max number of clients reached");
    private static final long HEADER_SECONDS = 10;

    private final Pool pool;
    private final Capacity capacity;
    private final Transport transport;
    private final AtomicInteger turn = new AtomicInteger();
    private final Set<Channel> awaitingHeader = ConcurrentHashMap.newKeySet();

    Admission(Pool pool, Capacity capacity, Transport transport) {
        this.pool = pool;
        this.capacity = capacity;
        this.transport = transport;
    }

    /** Call it on any loop, with a connection that the port has just accepted. */
    void accept(Channel channel, Address port) {
        List<LoopClients> loops = pool.roster.loops();
        LoopClients clients = loops.get(Math.floorMod(turn.getAndIncrement(), loops.size()));
        channel.pipeline().addLast(new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel registered) {
                admit(clients, channel, port.isUnix() ? transport.unixAddress(port.host()) : channel.remoteAddress());
            }

            @Override
            public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
                clients.loop.errors.report("while a client is admitted", cause);
                context.close();
            }
        });
        clients.loop.events().register(channel);
    }

    void acceptFailed(Throwable cause) {
        pool.deployment
                .upstreams()
                .log()
                .warn(
                        "accept",
                        "cannot accept a client: " + Failures.describe(cause) + " (see ulimit -n and max-clients)");
    }

    boolean awaitsNoHeader() {
        return awaitingHeader.isEmpty();
    }

    /** Closes the connections that are not yet clients. */
    void close() {
        awaitingHeader.forEach(Channel::close);
    }

    private void admit(LoopClients clients, Channel channel, @Nullable SocketAddress remote) {
        clients.loop.counters.accepted++;
        if (remote == null) {
            // It was reset before it could be accepted.
            channel.close();
            return;
        }
        int limit = capacity.limitForNextClient(pool);
        if (!pool.roster.admit(limit)) {
            refuse(
                    clients,
                    remote,
                    CloseReason.MAX_CLIENTS,
                    "there are " + limit + " already (see max-clients and ulimit -n)");
            channel.writeAndFlush(Unpooled.wrappedBuffer(FULL)).addListener(ChannelFutureListener.CLOSE);
            return;
        }
        channel.closeFuture().addListener(closed -> pool.roster.leave());
        channel.config().setOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
        Settings settings = pool.settings();
        boolean tcp = channel instanceof SocketChannel;
        if (tcp) {
            transport.keepAlive(channel, settings.get(Settings.TCP_KEEPALIVE));
        }
        if (tcp && settings.get(Settings.PROXY_PROTOCOL)) {
            channel.pipeline().addLast(new HAProxyMessageDecoder(), new Header(clients, channel, remote));
        } else {
            serve(clients, channel, remote);
        }
    }

    private void refuse(LoopClients clients, SocketAddress remote, CloseReason reason, String why) {
        clients.loop.counters.countClosed(reason);
        String address =
                remote instanceof InetSocketAddress tcp ? NetUtil.toSocketAddressString(tcp) : remote.toString();
        pool.roster.logRefusal(pool.settings().poolName(), address, reason, why);
    }

    private void serve(LoopClients clients, Channel channel, SocketAddress remote) {
        SslContext tls = channel instanceof SocketChannel
                ? pool.deployment.upstreams().tls().forClients()
                : null;
        if (tls != null) {
            channel.pipeline().addLast(tls.newHandler(channel.alloc()));
        } else if (!pool.settings().get(Settings.PROXY_PROTOCOL)) {
            clients.loop.shareReadBuffer(channel, false);
        }
        clients.serve(channel, remote);
    }

    /** Waits for the PROXY header, which comes before TLS. */
    private final class Header extends SimpleChannelInboundHandler<HAProxyMessage> {
        private final LoopClients clients;
        private final Channel channel;
        private final SocketAddress balancer;
        private final Future<?> deadline;

        Header(LoopClients clients, Channel channel, SocketAddress balancer) {
            this.clients = clients;
            this.channel = channel;
            this.balancer = balancer;
            awaitingHeader.add(channel);
            deadline = clients.loop.after(TimeUnit.SECONDS.toNanos(HEADER_SECONDS), this::giveUp);
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, HAProxyMessage header) {
            // A load balancer's own health check names no source.
            InetAddress source = header.sourceAddress() == null
                    ? null
                    : NetUtil.createInetAddressFromIpAddressString(header.sourceAddress());
            serve(clients, channel, source == null ? balancer : new InetSocketAddress(source, header.sourcePort()));
            context.pipeline().remove(this);
        }

        @Override
        public void handlerRemoved(ChannelHandlerContext context) {
            deadline.cancel(false);
            awaitingHeader.remove(channel);
        }

        @Override
        public void userEventTriggered(ChannelHandlerContext context, Object inputShutdown) {
            context.close();
        }

        /** The cause quotes the bytes, which may hold a password. */
        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            if (!(cause instanceof DecoderException || cause instanceof IOException)) {
                clients.loop.errors.report("while a client is admitted", cause);
            }
            giveUp();
        }

        private void giveUp() {
            if (channel.isOpen()) {
                refuse(
                        clients,
                        balancer,
                        CloseReason.PROTOCOL_ERROR,
                        "it sent no valid PROXY header (see proxy-protocol)");
                channel.close();
            }
        }
    }
}
