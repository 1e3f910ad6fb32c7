package io.respool.clients.shown;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** The rounds of an app, over the few operations in which the Java libraries differ. */
abstract class JavaApp implements App {
    private static final int KEYS = 20;

    final String prefix;
    final String channel;
    final BlockingQueue<String> messages = new LinkedBlockingQueue<>();

    JavaApp(String library, Target target) {
        prefix = library + ":" + target.mode() + ":";
        channel = prefix + "news";
    }

    abstract long increment(String key);

    abstract long get(String key);

    abstract void push(String queue, String job);

    abstract String take(String queue) throws InterruptedException;

    abstract void publish(String message);

    @Override
    public final void work(int round) throws InterruptedException {
        for (int i = 0; i < KEYS; i++) {
            assertThat(increment(prefix + i)).as(prefix + i).isEqualTo(round);
            assertThat(get(prefix + i)).as(prefix + i).isEqualTo(round);
        }
        push(prefix + "jobs", "job " + round);
        assertThat(take(prefix + "jobs")).as(prefix + "jobs").isEqualTo("job " + round);
        // A subscriber is closed when its node goes, as it is directly, and takes a moment to come back.
        String message = "message " + round;
        for (int tries = 0; !messages.contains(message); tries++) {
            assertThat(tries).as("tries to reach %s", channel).isLessThan(3000);
            if (tries % 10 == 0) {
                publish(message);
            }
            TimeUnit.MILLISECONDS.sleep(10);
        }
        messages.clear();
    }

    @Override
    public final void read() {
        for (int i = 0; i < KEYS; i++) {
            assertThat(get(prefix + i)).as(prefix + i).isPositive();
        }
    }
}
