package io.respool.proxy;

import com.sun.management.UnixOperatingSystemMXBean;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.handler.codec.haproxy.HAProxyMessage;
import io.netty.handler.codec.haproxy.HAProxyMessageDecoder;
import io.netty.handler.ssl.SslContext;
import io.netty.util.NetUtil;
import io.respool.client.LoopClients;
import io.respool.config.Settings;
import io.respool.pool.Pool;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Takes a new connection through the client limit, the PROXY header and TLS to its loop's worker. */
final class Admission {
    private static final byte[] FULL = Resp.error("ERR max number of clients reached");
    private static final long HEADER_SECONDS = 10;

    /** Left for the JVM, the admin endpoint and the clients that are being turned away. */
    private static final int SPARE_DESCRIPTORS = 64;

    private final Pool pool;

    Admission(Pool pool) {
        this.pool = pool;
    }

    /** The descriptors that are free. Loaded only when there are enough clients for it to matter, since it slows the start. */
    private static final class Descriptors {
        static final long LIMIT = ManagementFactory.getOperatingSystemMXBean() instanceof UnixOperatingSystemMXBean unix
                ? unix.getMaxFileDescriptorCount() - unix.getOpenFileDescriptorCount()
                : Integer.MAX_VALUE;
    }

    /** The setting, or what file descriptors allow beside every node's budget. */
    int limit() {
        Settings settings = pool.deployment.upstreams().settings();
        long forRedis = (long) settings.get(Settings.BUDGET)
                * Math.max(1, pool.deployment.upstreams().nodeCount());
        return (int) Math.max(
                1, Math.min(settings.get(Settings.MAX_CLIENTS), Descriptors.LIMIT - forRedis - SPARE_DESCRIPTORS));
    }

    void accept(Channel channel) {
        LoopClients worker = pool.roster.loops().stream()
                .filter(each -> each.loop.isCurrent())
                .findFirst()
                .orElseThrow();
        Settings settings = pool.deployment.upstreams().settings();
        boolean tcp = channel instanceof SocketChannel;
        worker.loop.counters.accepted++;
        int limit = pool.roster.size() < SPARE_DESCRIPTORS / 4 ? settings.get(Settings.MAX_CLIENTS) : limit();
        if (!pool.roster.admit(limit)) {
            worker.loop.counters.countClosed(CloseReason.MAX_CLIENTS);
            pool.deployment
                    .upstreams()
                    .log()
                    .warn(
                            "max-clients",
                            "refused a client: there are " + limit + " already (see max-clients and ulimit -n)");
            channel.writeAndFlush(Unpooled.wrappedBuffer(FULL)).addListener(ChannelFutureListener.CLOSE);
            return;
        }
        channel.closeFuture().addListener(closed -> pool.roster.leave());
        channel.config().setOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
        if (tcp) {
            channel.config().setOption(ChannelOption.TCP_NODELAY, true);
            channel.config().setOption(ChannelOption.SO_KEEPALIVE, true);
        }
        if (tcp && settings.get(Settings.PROXY_PROTOCOL)) {
            channel.pipeline().addLast(new HAProxyMessageDecoder(), new Header(worker, channel));
        } else {
            serve(worker, channel, tcp ? channel.remoteAddress() : channel.localAddress());
        }
    }

    private void serve(LoopClients worker, Channel channel, SocketAddress remote) {
        SslContext tls = channel instanceof SocketChannel
                ? pool.deployment.upstreams().tls().forClients()
                : null;
        if (remote == null) {
            // It was reset before it could be accepted.
            channel.close();
            return;
        }
        if (tls != null) {
            channel.pipeline().addLast(tls.newHandler(channel.alloc()));
        } else if (!pool.deployment.upstreams().settings().get(Settings.PROXY_PROTOCOL)) {
            worker.loop.shareReadBuffer(channel, false);
        }
        worker.serve(channel, remote);
    }

    /** Waits for the PROXY header, which comes before TLS. */
    private final class Header extends SimpleChannelInboundHandler<HAProxyMessage> {
        private final LoopClients worker;
        private final Future<?> deadline;

        Header(LoopClients worker, Channel channel) {
            this.worker = worker;
            deadline = channel.eventLoop().schedule(() -> channel.close(), HEADER_SECONDS, TimeUnit.SECONDS);
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, HAProxyMessage header) {
            deadline.cancel(false);
            // A load balancer's own health check names no source.
            InetAddress source = header.sourceAddress() == null
                    ? null
                    : NetUtil.createInetAddressFromIpAddressString(header.sourceAddress());
            serve(
                    worker,
                    context.channel(),
                    source == null
                            ? context.channel().remoteAddress()
                            : new InetSocketAddress(source, header.sourcePort()));
            context.pipeline().remove(this);
        }

        @Override
        public void userEventTriggered(ChannelHandlerContext context, Object inputShutdown) {
            context.close();
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            // The cause quotes the bytes, which may hold a password.
            if (context.channel().isOpen()) {
                worker.loop.counters.countClosed(CloseReason.PROTOCOL_ERROR);
                pool.deployment
                        .upstreams()
                        .log()
                        .warn("proxy-protocol", "closed a client that sent no valid PROXY header (see proxy-protocol)");
                context.close();
            }
        }
    }
}
