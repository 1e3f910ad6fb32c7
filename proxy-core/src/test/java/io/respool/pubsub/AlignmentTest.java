package io.respool.pubsub;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Plays two links that read one stream at their own pace. */
class AlignmentTest {
    @ParameterizedTest(name = "{0} different messages")
    @ValueSource(ints = {1, 2, 5, 1_000_000})
    void findsTheTrueOffsetAndNeverAnother(int variety) {
        for (int seed = 0; seed < 2000; seed++) {
            Random random = new Random(seed);
            List<Integer> stream = new ArrayList<>();
            Runnable publish = () -> random.ints(random.nextInt(6), 0, variety).forEach(stream::add);
            publish.run();
            int lacking = stream.size();
            Alignment alignment = new Alignment();
            for (int round = 0; !alignment.isKnown(); round++) {
                assertThat(round).as("rounds with seed %d", seed).isLessThan(2000);
                boolean asksOld = round % 2 == 0;
                int seen = asksOld ? alignment.newCount() : alignment.oldCount();
                publish.run();
                // The link that is asked has read everything up to its answer; the other may be behind or ahead.
                int answeredAt = stream.size();
                publish.run();
                int other = random.nextInt(stream.size() + 1);
                while (alignment.oldCount() < (asksOld ? answeredAt : other)) {
                    alignment.addOld(stream.get(alignment.oldCount()));
                }
                while (lacking + alignment.newCount() < (asksOld ? other : answeredAt)) {
                    alignment.addNew(stream.get(lacking + alignment.newCount()));
                }
                if (asksOld) {
                    alignment.oldAnswered(seen);
                } else {
                    alignment.newAnswered(seen);
                }
            }
            assertThat(alignment.lead())
                    .as("seed %d", seed)
                    .isEqualTo(alignment.oldCount() - lacking - alignment.newCount());
        }
    }
}
