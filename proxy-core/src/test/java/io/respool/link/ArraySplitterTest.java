package io.respool.link;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A shared transaction of three commands, of which one client sent the first two. */
class ArraySplitterTest {
    private static final String QUEUED = "+OK\r\n" + "+QUEUED\r\n".repeat(3);
    private static final String FIRST = "*2\r\n$4\r\n*1\r\n\r\n:1\r\n-ERR no\r\n";
    private static final String SECOND = "$3000\r\n" + "*".repeat(3000) + "\r\n";

    private final List<String> ended = new ArrayList<>();
    private final AtomicLong held = new AtomicLong();

    private Call shared(long secondsRoom) {
        Call first = new Call(new byte[0], 2, 0, note("first")).chargedTo(bytes -> held.addAndGet(bytes) >= 0);
        Call second =
                new Call(new byte[0], 1, 0, note("second")).chargedTo(bytes -> held.addAndGet(bytes) <= secondsRoom);
        return new Call(new byte[0], 5, 0, note("whole")).splitAmong(List.of(first, second));
    }

    private Consumer<List<Reply>> note(String name) {
        return replies -> ended.add(name + " "
                + (replies.get(0).isLost()
                        ? "lost"
                        : new String(
                                Resp.concat(replies.stream().map(Reply::bytes).toList()), Resp.BYTES)));
    }

    private static void feed(Call call, String replies, int seed) {
        Random random = new Random(seed);
        byte[] bytes = replies.getBytes(Resp.BYTES);
        for (int at = 0, length; at < bytes.length; at += length) {
            length = Math.min(bytes.length - at, 1 + random.nextInt(1 + seed * seed));
            call.received(Unpooled.wrappedBuffer(bytes), at, length);
        }
    }

    @Test
    void eachPartGetsItsOwnElementsWhereverTheReadsEnd() {
        for (int seed = 0; seed < 100; seed++) {
            ended.clear();
            Call call = shared(Long.MAX_VALUE);
            feed(call, QUEUED + "*3\r\n" + FIRST + SECOND, seed);
            call.completed();
            assertThat(ended).containsExactly("first " + FIRST, "second " + SECOND, "whole " + QUEUED + "*0\r\n");
            assertThat(held).hasValue(0);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"*-1\r\n", "_\r\n", "-EXECABORT no\r\n"})
    void aLastReplyThatIsNoArrayStaysWithTheCall(String last) {
        Call call = shared(Long.MAX_VALUE);
        feed(call, QUEUED + last, 0);
        call.completed();
        assertThat(ended).containsExactly("whole " + QUEUED + last);
    }

    @Test
    void aPartWithNoRoomIsLostAlone() {
        Call call = shared(1000);
        feed(call, QUEUED + "*3\r\n" + FIRST + SECOND, 5);
        call.completed();
        assertThat(ended).containsExactly("first " + FIRST, "second lost", "whole " + QUEUED + "*0\r\n");
        assertThat(held).hasValue(0);
    }

    @Test
    void aLostLinkFreesThePartThatWasCutShort() {
        Call call = shared(Long.MAX_VALUE);
        feed(call, QUEUED + "*3\r\n" + FIRST + SECOND.substring(0, 500), 5);
        assertThat(held).hasPositiveValue();
        call.lost();
        assertThat(ended).containsExactly("first " + FIRST, "whole lost");
        assertThat(held).hasValue(0);
    }
}
