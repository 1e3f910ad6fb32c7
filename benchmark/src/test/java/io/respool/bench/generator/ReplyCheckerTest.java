package io.respool.bench.generator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.bench.measure.RunFailure;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class ReplyCheckerTest {
    private final ReplyChecker checker = new ReplyChecker();
    private final List<String> done = new ArrayList<>();

    @Test
    void completesEachTripAtItsLastByteWhereverReadsAreSplit() {
        String first = "%7\r\n$4\r\nmode\r\n$7\r\nmodules\r\n*0\r\n:12\r\n";
        String all = first + "$2\r\nab\r\n";
        for (int split = 0; split < all.length(); split++) {
            done.clear();
            checker.expect(Trip.HELLO_3.and(Trip.of(Reply.INTEGER, "INCR", "n")), () -> done.add("first"));
            checker.expect(Trip.get("k", "ab"), () -> done.add("second"));
            feed(all.substring(0, split));
            assertThat(done).hasSize(split < first.length() ? 0 : 1);
            feed(all.substring(split));
            assertThat(done).containsExactly("first", "second");
        }
    }

    @Test
    void errorFailsTheRunAndIsQuoted() {
        checker.expect(Trip.of(Reply.INTEGER, "INCR", "n"), () -> done.add("done"));
        assertThatThrownBy(() -> feed("-ERR no\r\n"))
                .isInstanceOf(RunFailure.class)
                .hasMessage("answered `-ERR no`");
        assertThat(done).isEmpty();
    }

    @Test
    void anotherClientsValueFailsTheRun() {
        checker.expect(Trip.get("k", "ab"), () -> done.add("done"));
        feed("$2\r\na");
        assertThatThrownBy(() -> feed("c\r\n")).isInstanceOf(RunFailure.class);
    }

    @Test
    void replyThatNobodyAskedForFailsTheRun() {
        assertThatThrownBy(() -> feed("+OK\r\n")).isInstanceOf(RunFailure.class);
    }

    private void feed(String resp) {
        checker.accept(Reply.bytes(resp), resp.length());
    }
}
