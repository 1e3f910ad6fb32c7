package io.respool.system.faults.trial;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** A few {@link Trial}s. {@code bin/soak seeds} plays as many as there is time for. */
class AccidentTest {
    static final List<Long> SEEDS = List.of(19L, 26L, 29L, 37L);

    @ParameterizedTest(name = "seed {0}")
    @FieldSource("SEEDS")
    void proxiedClientsFareNoWorseThanDirectOnes(long seed) {
        Trial.Verdict verdict = Trial.of(seed);

        assertThat(verdict.isClean())
                .withFailMessage("seed %d:%n%s", seed, verdict)
                .isTrue();
    }

    @Test
    void theSeedsDrawEveryHabitAndEveryAccident() {
        List<Plan> plans = SEEDS.stream().map(Plan::draw).toList();

        assertThat(plans).flatMap(Plan::cast).extracting("habit").containsAll(Plan.HABITS);
        assertThat(plans).flatMap(Plan::events).extracting("accident").contains((Object[]) Accident.values());
        assertThat(plans).extracting(Plan::proxies).contains(1, 2);
        assertThat(plans).extracting(Plan::topology).contains(Site.Topology.values());
    }
}
