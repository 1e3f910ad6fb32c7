package io.respool.client;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.feature.Replies;
import io.respool.feature.Suspension;
import io.respool.net.ManualLoop;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class SequencerTest implements Sequencer.Owner {
    private final ManualLoop manual = new ManualLoop();
    private final Sequencer sequencer = new Sequencer(manual.loop, this);
    private final List<String> events = new ArrayList<>();

    @Override
    public void resume(Runnable step) {
        step.run();
        for (Runnable next; (next = sequencer.nextStep()) != null; ) {
            next.run();
        }
    }

    @Override
    public Replies replies() {
        throw new AssertionError("no test here waits for replies");
    }

    @Override
    public void blocked(boolean blocked) {
        events.add("blocked " + blocked);
    }

    @Test
    void queuedStepsWaitForEverySuspension() {
        Suspension one = sequencer.suspend();
        Suspension other = sequencer.suspend();
        sequencer.then(() -> events.add("step"));
        other.resume(() -> events.add("other"));
        manual.run();
        assertThat(sequencer.isBusy()).isTrue();
        one.resume(() -> events.add("one"));
        manual.run();
        assertThat(events).containsExactly("other", "one", "step");
        assertThat(sequencer.isBusy()).isFalse();
    }

    @Test
    void aBlockTimesOutCountingFromItsSuspension() {
        Suspension wait = sequencer.suspend();
        manual.advance(Duration.ofMillis(60));
        wait.block(100, error -> {
            wait.resume(() -> events.add("timed out"));
            return true;
        });
        manual.advance(Duration.ofMillis(39));
        assertThat(events).containsExactly("blocked true");
        manual.advance(Duration.ofMillis(2));
        assertThat(events).containsExactly("blocked true", "blocked false", "timed out");
    }

    @Test
    void onlyASuspensionWithADeadlineIsOverdue() {
        Suspension wait = sequencer.suspend();
        manual.advance(Duration.ofMillis(100));
        assertThat(sequencer.waitsSince(manual.loop.nanos() - 50_000_000)).isTrue();
        assertThat(sequencer.waitsSince(manual.loop.nanos() - 150_000_000)).isFalse();
        wait.withoutDeadline();
        assertThat(sequencer.waitsSince(manual.loop.nanos() - 50_000_000)).isFalse();
    }
}
