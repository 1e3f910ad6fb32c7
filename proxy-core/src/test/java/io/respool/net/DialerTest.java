package io.respool.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.channel.Channel;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.resolver.HostsFileEntriesProvider;
import io.respool.config.Address;
import io.respool.memory.Ledger;
import io.respool.metrics.Counters;
import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import java.io.StringReader;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Redis listens on 127.0.0.1 alone, so other loopback addresses refuse. */
class DialerTest {
    private final NettyTransport transport = NettyTransport.named("auto");
    private final EventLoopGroup group = new MultiThreadIoEventLoopGroup(1, transport.handler());
    private final Loop loop = new Loop(
            0,
            new LoopThread(
                    group.next(), group.next(), new SystemPlatform(), transport, new InternalErrors(group.ticker())),
            new Counters(1),
            new Ledger(1L << 30).openShare());
    private volatile String hosts = "";

    @AutoClose
    private final RedisServer redis = RedisServer.startLocal();

    @AutoClose
    private final Dialer dialer = new Dialer(
            transport, () -> Io.get(() -> HostsFileEntriesProvider.parser().parse(new StringReader(hosts))));

    @AfterEach
    void stop() {
        group.shutdownGracefully(0, 1, TimeUnit.SECONDS).syncUninterruptibly();
    }

    private String dial() {
        Address address = new Address("Redis.test", redis.port());
        Channel channel = loop.ask(() -> dialer.open(loop, address, null, "", null, new ChannelInboundHandlerAdapter()))
                .join()
                .syncUninterruptibly()
                .getNow();
        return ((InetSocketAddress) channel.remoteAddress()).getAddress().getHostAddress();
    }

    @Test
    void triesEveryAddressOfAName() {
        hosts = "127.0.0.2 redis.test\n127.0.0.3 redis.test\n127.0.0.1 redis.test\n";

        assertThat(dial()).isEqualTo("127.0.0.1");
    }

    @Test
    void seesAChangedHostsFile() {
        hosts = "127.0.0.2 redis.test\n";
        assertThatThrownBy(this::dial).isInstanceOf(ConnectException.class);

        hosts = "127.0.0.1 redis.test\n";
        assertThat(dial()).isEqualTo("127.0.0.1");
    }
}
