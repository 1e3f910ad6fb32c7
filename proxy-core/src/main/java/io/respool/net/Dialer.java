package io.respool.net;

import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFactory;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.handler.ssl.SslContext;
import io.netty.resolver.dns.DnsAddressResolverGroup;
import io.netty.resolver.dns.DnsNameResolverBuilder;
import io.netty.resolver.dns.NoopDnsCache;
import io.netty.resolver.dns.NoopDnsCnameCache;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.Future;
import io.respool.config.Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Opens sockets to Redis. Every connect looks its host name up afresh, without blocking the loop. Thread-safe. */
public final class Dialer implements AutoCloseable {
    private static final int CONNECT_TIMEOUT_MILLIS = 3000;
    private static final WriteBufferWaterMark UNSENT_BYTES = new WriteBufferWaterMark(512 * 1024, 1024 * 1024);

    private final Transport transport;
    private @Nullable DnsAddressResolverGroup resolvers;

    public Dialer(Transport transport) {
        this.transport = transport;
    }

    /** Connects on that loop. With TLS, the certificate must be for the server name. */
    public ChannelFuture connect(
            Loop loop, Address address, @Nullable SslContext tls, String serverName, ChannelHandler handler) {
        ChannelFactory<Channel> sockets = address.isUnix() ? transport::newUnixSocket : transport::newTcpSocket;
        Bootstrap bootstrap = new Bootstrap()
                .group(loop.events())
                .channelFactory(sockets)
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, CONNECT_TIMEOUT_MILLIS)
                .option(ChannelOption.WRITE_BUFFER_WATER_MARK, UNSENT_BYTES)
                .handler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        if (tls == null) {
                            loop.shareReadBuffer(channel, true);
                        } else {
                            channel.pipeline().addLast(tls.newHandler(channel.alloc(), serverName, address.port()));
                        }
                        channel.pipeline().addLast(handler);
                    }
                });
        if (address.isUnix()) {
            return bootstrap.disableResolver().connect(transport.unixAddress(address.host()));
        }
        bootstrap.option(ChannelOption.TCP_NODELAY, true).option(ChannelOption.SO_KEEPALIVE, true);
        InetAddress literal = NetUtil.createInetAddressFromIpAddressString(address.host());
        return literal != null
                ? bootstrap.disableResolver().connect(new InetSocketAddress(literal, address.port()))
                : bootstrap.resolver(resolvers()).connect(unresolved(address));
    }

    public static boolean isHostName(Address address) {
        return !address.isUnix() && NetUtil.createByteArrayFromIpAddressString(address.host()) == null;
    }

    public Future<List<InetSocketAddress>> resolveAll(Loop loop, Address address) {
        return resolvers().getResolver(loop.events()).resolveAll(unresolved(address));
    }

    private static InetSocketAddress unresolved(Address address) {
        return InetSocketAddress.createUnresolved(address.host(), address.port());
    }

    private synchronized DnsAddressResolverGroup resolvers() {
        if (resolvers == null) {
            resolvers = new DnsAddressResolverGroup(new DnsNameResolverBuilder()
                    .datagramChannelFactory(transport::newDatagramSocket)
                    .socketChannelFactory(transport::newTcpSocket)
                    .resolveCache(NoopDnsCache.INSTANCE)
                    .cnameCache(NoopDnsCnameCache.INSTANCE));
        }
        return resolvers;
    }

    @Override
    public synchronized void close() {
        if (resolvers != null) {
            resolvers.close();
        }
    }
}
