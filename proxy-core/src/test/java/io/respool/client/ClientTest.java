package io.respool.client;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import io.respool.config.Settings;
import io.respool.feature.Peer;
import io.respool.node.Unconnected;
import io.respool.resp.Resp;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** A client whose Redis cannot be reached. */
class ClientTest {
    private final Unconnected pool = new Unconnected(Settings.defaults().with("timeout", "200ms"));
    private final EmbeddedChannel channel = new EmbeddedChannel();

    @Test
    void aProtocolErrorWaitsForTheRepliesBeforeIt() {
        Peer client = pool.connect(channel);
        channel.writeInbound(Unpooled.wrappedBuffer(Resp.command("GET", "k"), "*x\r\n".getBytes(Resp.BYTES)));
        assertThat(pool.written(channel)).isEmpty();
        assertThat(client.lifetime().isGone()).isTrue();

        pool.manual.advance(Duration.ofMillis(300));
        assertThat(pool.written(channel).lines())
                .satisfiesExactly(
                        first -> assertThat(first).endsWith("command not sent"),
                        second -> assertThat(second).startsWith("-ERR Protocol error"));
        assertThat(channel.isOpen()).isFalse();
    }
}
