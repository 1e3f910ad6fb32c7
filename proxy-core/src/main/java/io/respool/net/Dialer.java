package io.respool.net;

import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFactory;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslHandler;
import io.netty.resolver.HostsFileEntriesProvider;
import io.netty.resolver.dns.DnsAddressResolverGroup;
import io.netty.resolver.dns.NoopDnsCache;
import io.netty.resolver.dns.NoopDnsCnameCache;
import io.netty.util.NetUtil;
import io.netty.util.ReferenceCountUtil;
import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.Promise;
import io.respool.config.Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.net.ssl.SNIHostName;
import javax.net.ssl.SSLParameters;
import org.jspecify.annotations.Nullable;

/**
 * Opens sockets to Redis. Every connect looks its host name up afresh, in the hosts file and then in DNS, and tries
 * each of its addresses in turn. Thread-safe.
 */
public final class Dialer implements AutoCloseable {
    private static final Pattern SNI_NAME =
            Pattern.compile("(\\p{Alnum}([\\p{Alnum}-]{0,61}\\p{Alnum})?(\\.(?!$)|$))+");
    private static final int CONNECT_TIMEOUT_MILLIS = 3000;
    private static final int MOST_FAILED_ADDRESSES = 1000;
    private static final WriteBufferWaterMark UNSENT_BYTES = new WriteBufferWaterMark(512 * 1024, 1024 * 1024);

    private final Transport transport;
    private final Supplier<HostsFileEntriesProvider> hostsFile;

    /** Addresses whose last connect failed. They are tried last, so that a silent one does not delay every connect. */
    private final Set<SocketAddress> failed = ConcurrentHashMap.newKeySet();

    private @Nullable DnsAddressResolverGroup resolvers;

    public Dialer(Transport transport) {
        this(transport, () -> HostsFileEntriesProvider.parser().parseSilently());
    }

    Dialer(Transport transport, Supplier<HostsFileEntriesProvider> hostsFile) {
        this.transport = transport;
        this.hostsFile = hostsFile;
    }

    /**
     * Connects on that loop, and gives the socket to the handler. Cancelling the result closes the attempt in progress.
     *
     * @param serverName the name to send by SNI and to expect in the certificate
     * @param otherName if not null, it is sent by SNI instead, and the certificate may be for either
     */
    public Future<Channel> open(
            Loop loop,
            Address address,
            @Nullable SslContext tls,
            String serverName,
            @Nullable String otherName,
            ChannelHandler handler) {
        Promise<Channel> result = loop.events().newPromise();
        // A reload may release the context before the socket is connected, so the handler is made now.
        SslHandler encryption =
                tls == null ? null : tls.newHandler(ByteBufAllocator.DEFAULT, serverName, address.port());
        if (encryption != null
                && otherName != null
                && SNI_NAME.matcher(otherName).matches()) {
            // Verification tries the name sent by SNI first, and then the peer's.
            SSLParameters parameters = encryption.engine().getSSLParameters();
            parameters.setServerNames(List.of(new SNIHostName(otherName)));
            encryption.engine().setSSLParameters(parameters);
        }
        loop.whenDone(result, () -> {
            if (encryption != null && !result.isSuccess()) {
                ReferenceCountUtil.release(encryption.engine());
            }
        });
        Consumer<Channel> equip = channel -> {
            if (encryption == null) {
                loop.shareReadBuffer(channel, true);
                channel.pipeline().addLast(handler);
            } else {
                channel.pipeline().addLast(encryption, new HandshakeHints(), handler);
            }
        };
        if (address.isUnix()) {
            attempt(loop, List.of(transport.unixAddress(address.host())).iterator(), equip, result);
            return result;
        }
        Future<List<InetSocketAddress>> lookup = resolveAll(loop, address);
        loop.whenDone(lookup, () -> {
            if (!lookup.isSuccess()) {
                result.tryFailure(lookup.cause());
            } else if (!result.isDone()) {
                Set<SocketAddress> last = Set.copyOf(failed);
                attempt(
                        loop,
                        lookup.getNow().stream()
                                .sorted(Comparator.comparing(last::contains))
                                .iterator(),
                        equip,
                        result);
            }
        });
        return result;
    }

    private void attempt(
            Loop loop, Iterator<? extends SocketAddress> addresses, Consumer<Channel> equip, Promise<Channel> result) {
        SocketAddress address = addresses.next();
        boolean tcp = address instanceof InetSocketAddress;
        ChannelFactory<Channel> sockets = () -> transport.newSocket(!tcp);
        Bootstrap bootstrap = new Bootstrap()
                .group(loop.events())
                .channelFactory(sockets)
                .disableResolver()
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, CONNECT_TIMEOUT_MILLIS)
                .option(ChannelOption.WRITE_BUFFER_WATER_MARK, UNSENT_BYTES)
                .handler(new ChannelInboundHandlerAdapter());
        if (tcp) {
            bootstrap.option(ChannelOption.TCP_NODELAY, true).option(ChannelOption.SO_KEEPALIVE, true);
        }
        ChannelFuture connecting = bootstrap.connect(address);
        loop.whenDone(result, () -> {
            if (result.isCancelled() && connecting.channel().isRegistered()) {
                connecting.channel().close();
            }
        });
        loop.whenDone(connecting, () -> {
            if (result.isDone()) {
                return;
            }
            if (connecting.isSuccess()) {
                failed.remove(address);
                equip.accept(connecting.channel());
                result.trySuccess(connecting.channel());
            } else if (addresses.hasNext()) {
                if (failed.size() >= MOST_FAILED_ADDRESSES) {
                    failed.clear();
                }
                failed.add(address);
                attempt(loop, addresses, equip, result);
            } else {
                result.tryFailure(connecting.cause());
            }
        });
    }

    public static boolean isHostName(Address address) {
        return !address.isUnix() && NetUtil.createByteArrayFromIpAddressString(address.host()) == null;
    }

    public Future<List<InetSocketAddress>> resolveAll(Loop loop, Address address) {
        InetAddress literal = NetUtil.createInetAddressFromIpAddressString(address.host());
        List<InetSocketAddress> known = (literal != null ? Stream.of(literal) : inHostsFile(address.host()))
                .map(host -> new InetSocketAddress(host, address.port()))
                .toList();
        return known.isEmpty()
                ? resolvers().getResolver(loop.events()).resolveAll(unresolved(address))
                : loop.events().newSucceededFuture(known);
    }

    private Stream<InetAddress> inHostsFile(String host) {
        HostsFileEntriesProvider entries = hostsFile.get();
        return Stream.of(entries.ipv4Entries(), entries.ipv6Entries())
                .flatMap(byName -> byName.getOrDefault(host.toLowerCase(Locale.ROOT), List.of()).stream());
    }

    private static InetSocketAddress unresolved(Address address) {
        return InetSocketAddress.createUnresolved(address.host(), address.port());
    }

    private synchronized DnsAddressResolverGroup resolvers() {
        if (resolvers == null) {
            resolvers = new DnsAddressResolverGroup(transport
                    .newResolver()
                    // Netty reads the hosts file only once.
                    .hostsFileEntriesResolver((name, types) -> null)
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
