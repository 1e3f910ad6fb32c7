package io.respool.link;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** Whatever is taken out of a batch, the bytes that stay are those of the exchanges that stay. */
class UnsentTest {
    private static String drain(Unsent batch) {
        EmbeddedChannel socket = new EmbeddedChannel();
        batch.bytes.moveTo(socket);
        socket.flush();
        StringBuilder written = new StringBuilder();
        for (ByteBuf chunk; (chunk = socket.readOutbound()) != null; chunk.release()) {
            written.append(chunk.toString(Resp.BYTES));
        }
        return written.toString();
    }

    @Test
    void aReadIsWrittenAsLongAsAnyOfItsSharersWantsIt() {
        for (int seed = 0; seed < 300; seed++) {
            Random random = new Random(seed);
            Unsent batch = new Unsent();
            StringBuilder expected = new StringBuilder();
            List<Recorded> all = new ArrayList<>();
            for (int i = 0; i < 10; i++) {
                String request = ("<" + i + ">").repeat(1 + random.nextInt(3000));
                Recorded leader = null;
                boolean wanted = false;
                for (int sharers = 1 + random.nextInt(3); sharers > 0; sharers--) {
                    Recorded sharer = new Recorded(1);
                    sharer.cutOff = random.nextBoolean();
                    sharer.follower = leader;
                    leader = sharer;
                    wanted |= !sharer.cutOff;
                    all.add(sharer);
                }
                batch.add(leader, Unpooled.wrappedBuffer(request.getBytes(Resp.BYTES)), 0, request.length());
                expected.append(wanted ? request : "");
            }
            List<Exchange> removed = new ArrayList<>();

            batch.remove(Exchange::isCutOff, removed);

            assertThat(drain(batch).contentEquals(expected)).as("seed %d", seed).isTrue();
            assertThat(removed)
                    .containsExactlyInAnyOrderElementsOf(
                            all.stream().filter(each -> each.cutOff).toList());
            assertThat(batch.exchanges.load()).isEqualTo(all.size() - removed.size());
            for (Exchange exchange; (exchange = batch.exchanges.poll()) != null; ) {
                exchange.end(true);
            }
            assertThat(all).allMatch(each -> each.outcomes.size() == (each.cutOff ? 0 : 1));
        }
    }

    @Test
    void siftingKeepsTheOrderAndTheTraitsOfBothParts() {
        Unsent batch = new Unsent();
        Unsent pops = new Unsent();
        for (char name : "aBcDe".toCharArray()) {
            Recorded exchange = new Recorded(1);
            exchange.traits = Character.isUpperCase(name) ? Traits.POPS : 0;
            batch.add(exchange, Unpooled.wrappedBuffer(new byte[] {(byte) name}), 0, 1);
        }

        batch.moveTo(pops, exchange -> exchange.has(Traits.POPS));

        assertThat(List.of(batch.traits, pops.traits)).containsExactly(0, Traits.POPS);
        assertThat(List.of(drain(batch), drain(pops))).containsExactly("ace", "BD");
    }
}
