package io.respool.tracking;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SwapCounterTest {
    private final SwapCounter counter = new SwapCounter();

    /** Takes words of the form name/calls/microseconds. */
    private static Reply stats(String counts) {
        return Reply.of(Resp.bulk(Arrays.stream(counts.split(" ", -1))
                .map(word ->
                        "cmdstat_%s:calls=%s,usec=%s,usec_per_call=1.00\r\n".formatted((Object[]) word.split("/", -1)))
                .collect(Collectors.joining("", "# Commandstats\r\n", ""))));
    }

    @ParameterizedTest
    @CsvSource({
        "info/1/9 get/5/5, info/2/19 get/9/8 set/1/1, false",
        "get/5/5, info/1/9 get/5/5, false",
        "info/1/9 swapdb/1/3, info/2/19 swapdb/1/3, false",
        "info/1/9, info/2/19 swapdb/1/3, true",
        "info/1/9 swapdb/1/3, info/2/19 swapdb/2/3, true",
        "info/1/9, info/2/19 config|resetstat/1/30, true",
        "config|resetstat/1/30, config|resetstat/1/30, true",
        "info/1/9 config|resetstat/1/30, info/7/90 config|resetstat/1/31, true",
        "info/1/9 get/5/5 config|resetstat/1/30, info/7/90 get/4/5 config|resetstat/1/30, true"
    })
    void countsASwapOrAnySignOfAReset(String before, String after, boolean swapped) {
        counter.read(stats(before));
        long swaps = counter.swaps();
        assertThat(counter.read(stats(after))).isTrue();
        assertThat(counter.swaps() > swaps).isEqualTo(swapped);
    }

    @Test
    void anAnswerWithoutCountsProvesNothing() {
        assertThat(counter.read(Reply.of(Resp.bulk("# Commandstats\r\n")))).isFalse();
    }
}
