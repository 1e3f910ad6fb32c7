package io.respool.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.ServerChannel;
import io.respool.testkit.RespClient;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class TransportTest {
    @ParameterizedTest
    @EnumSource(names = {"EPOLL", "NIO"})
    void acceptsTheWholeQueueWithinOneCall(NettyTransport transport) throws Exception {
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(1, transport.handler());
        List<Channel> accepted = new ArrayList<>();
        ServerChannel listener = transport.newListener(false);
        listener.config().setAutoRead(false);
        listener.pipeline().addLast(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext context, Object child) {
                accepted.add((Channel) child);
                group.register((Channel) child);
            }
        });
        try {
            group.register(listener).sync();
            listener.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                    .sync();
            int port = ((InetSocketAddress) listener.localAddress()).getPort();
            List<RespClient> clients =
                    Stream.generate(() -> RespClient.connect(port)).limit(50).toList();
            // A listener's row shows the length of its queue.
            String row = "(?s).*:%04X \\w+:0000 0A \\w+:%08X .*".formatted(port, clients.size());
            await().until(() -> (Files.readString(Path.of("/proc/net/tcp"))
                            + Files.readString(Path.of("/proc/net/tcp6")))
                    .matches(row));

            int count = group.submit(() -> {
                        transport.acceptQueued(listener, 100);
                        return accepted.size();
                    })
                    .get();

            assertThat(count).isEqualTo(clients.size());
            clients.forEach(RespClient::close);
        } finally {
            group.shutdownGracefully(0, 1, TimeUnit.SECONDS).sync();
        }
    }
}
