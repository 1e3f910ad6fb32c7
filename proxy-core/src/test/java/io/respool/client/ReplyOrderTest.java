package io.respool.client;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ReplyOrderTest {
    private final ReplyOrder order = new ReplyOrder(run -> {});

    static LongStream seeds() {
        return LongStream.range(0, 200);
    }

    private void add(PendingReply reply, String text) {
        order.add(reply, Unpooled.wrappedBuffer(bytes(text)), 0, text.length());
    }

    private static byte[] bytes(String text) {
        return text.getBytes(Resp.BYTES);
    }

    private String taken() {
        EmbeddedChannel socket = new EmbeddedChannel();
        order.ready.moveTo(socket);
        socket.flush();
        StringBuilder text = new StringBuilder();
        for (ByteBuf chunk; (chunk = socket.readOutbound()) != null; chunk.release()) {
            text.append(chunk.toString(Resp.BYTES));
        }
        return text.toString();
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void repliesAndPushesLeaveWholeAndInOrderHoweverTheirPartsArrive(long seed) {
        record Open(PendingReply reply, ArrayDeque<String> parts) {}
        Random random = new Random(seed);
        List<Open> open = new ArrayList<>();
        StringBuilder expected = new StringBuilder();
        StringBuilder got = new StringBuilder();
        for (int step = 0; step < 200 || !open.isEmpty(); step++) {
            int choice = step < 200 ? random.nextInt(5) : 4;
            if (choice == 0) {
                boolean muted = random.nextInt(8) == 0;
                ArrayDeque<String> parts = new ArrayDeque<>();
                for (int part = random.nextInt(4); part >= 0; part--) {
                    parts.add(("<" + step + "." + part + ">").repeat(1 + random.nextInt(200)));
                }
                expected.append(muted ? "" : String.join("", parts));
                open.add(new Open(order.reserve(new PendingReply(), muted), parts));
            } else if (choice == 1) {
                order.push(bytes("[" + step + "]"));
                expected.append("[" + step + "]");
            } else if (!open.isEmpty()) {
                Open next = open.get(random.nextInt(open.size()));
                add(next.reply(), next.parts().remove());
                if (next.parts().isEmpty()) {
                    open.remove(next);
                    order.finish(next.reply());
                }
            }
            got.append(taken());
        }
        assertThat(got.toString()).isEqualTo(expected.toString());
        assertThat(order.size()).isZero();
        assertThat(order.isIdle()).isTrue();
    }

    @Test
    void sendsWhatPrecedesALostReplyAndNothingAfterIt() {
        PendingReply before = order.reserve(new PendingReply(), false);
        PendingReply lost = order.reserve(new PendingReply(), false);
        order.append(bytes("after"));
        order.lose(lost);
        add(before, "before");
        order.finish(before);
        assertThat(taken()).isEqualTo("before");
        assertThat(order.isDiscarding()).isTrue();
        assertThat(order.size()).isZero();
    }

    @Test
    void keepsEveryPushUntilTheLastOfOverlappingHoldsEnds() {
        order.holdPushes();
        order.push(bytes("one "));
        order.holdPushes();
        order.push(bytes("two"));
        order.releasePushes();
        order.append(bytes("reply "));
        assertThat(taken()).isEqualTo("reply ");
        order.releasePushes();
        assertThat(taken()).isEqualTo("one two");
    }
}
