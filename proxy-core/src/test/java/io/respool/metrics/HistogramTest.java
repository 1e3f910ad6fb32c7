package io.respool.metrics;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.respool.stats.Snapshot;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class HistogramTest {
    @Test
    void theMiddleOfALatencysBucketIsWithinAFifthOfIt() {
        Histogram histogram = Histogram.ofMicros();
        Random random = new Random(1);
        for (int i = 0; i < 2000; i++) {
            long micros = (long) (51 * Math.pow(10, 7 * random.nextDouble()));
            List<Long> before = histogram.snapshot().counts();
            histogram.record(micros, 1);
            Snapshot.Histogram after = histogram.snapshot();
            int bucket = IntStream.range(0, before.size())
                    .filter(at -> after.counts().get(at) > before.get(at))
                    .findFirst()
                    .orElseThrow();
            long lower = after.bounds().get(bucket - 1);
            long upper = after.bounds().get(bucket);
            assertThat(micros).isGreaterThan(lower).isLessThanOrEqualTo(upper);
            assertThat((lower + upper) / 2).isCloseTo(micros, withinPercentage(20));
        }
    }
}
