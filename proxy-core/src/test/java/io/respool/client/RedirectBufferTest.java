package io.respool.client;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.memory.Account;
import io.respool.net.ManualLoop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RedirectBufferTest {
    private final ManualLoop manual = new ManualLoop();
    private final Account account = manual.loop.subledger.open(held -> {});
    private final RedirectBuffer buffer = new RedirectBuffer();

    /** Feeds the text in pieces of that size, and returns what the client would be streamed. */
    private String streamed(String text, int piece) {
        ByteBuf in = Unpooled.wrappedBuffer(text.getBytes(Resp.BYTES));
        StringBuilder out = new StringBuilder();
        for (int at = 0; at < text.length(); at += piece) {
            int end = Math.min(at + piece, text.length());
            out.append(text, buffer.take(in, at, end, account), end);
        }
        return buffer.isStreaming() ? buffer.shownStatuses().toString(Resp.BYTES) + out : out.toString();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 7, 100})
    void streamsTheLastReplyBehindTheStatusesThatAreShown(int piece) {
        buffer.decide(3, 1);
        assertThat(streamed("+ASK\r\n+OK\r\n+QUEUED\r\n*1\r\n-ERR\r\n", piece))
                .isEqualTo("+OK\r\n+QUEUED\r\n*1\r\n-ERR\r\n");
        buffer.clear(account);
        assertThat(account.held()).isZero();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"+OK\r\n+QUEUED\r\n-EXECABORT\r\n", "-NOPERM\r\n$1\r\na\r\n-ERR\r\n", "+OK\r\n:1\r\n*0\r\n"})
    void gathersAllWhenAnyReplyIsNotAsExpected(String replies) {
        buffer.decide(2, 2);
        assertThat(streamed(replies, 3)).isEmpty();
        assertThat(Resp.concat(buffer.replies(3).stream().map(Reply::bytes).toList()))
                .asString(Resp.BYTES)
                .isEqualTo(replies);
    }

    @Test
    void skipsTheRestOnceTheLedgerRefuses() {
        manual.ledger.limitTo(1 << 20);
        buffer.gather();
        assertThat(streamed("x".repeat(2 << 20), 1 << 16)).isEmpty();
        assertThat(buffer.replies(1)).isEmpty();
        assertThat(account.held()).isZero();
    }
}
