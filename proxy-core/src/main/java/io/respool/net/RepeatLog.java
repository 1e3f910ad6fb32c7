package io.respool.net;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Warnings that may come in floods: each topic gets a few lines in a period, and then one with the count of those left out. Thread-safe. */
public final class RepeatLog {
    private static final Logger LOG = LoggerFactory.getLogger("io.respool");
    private static final long PERIOD_NANOS = TimeUnit.SECONDS.toNanos(30);

    private static final class Repeats {
        final long sinceNanos;
        String latest = "";
        long lines;
        long repeats;

        Repeats(long sinceNanos) {
            this.sinceNanos = sinceNanos;
        }
    }

    private final Map<String, Repeats> topics = new HashMap<>();
    private final String pool;
    private final LongSupplier clock;

    public RepeatLog(String pool, LongSupplier clock) {
        this.pool = pool;
        this.clock = clock;
    }

    /** Prints the first message of a period. The topic must come from a small set, never from a client's text. */
    public void warn(String topic, String message) {
        if (admit(topic, 1, message)) {
            LOG.atWarn().addKeyValue("pool", pool).log(message);
        }
    }

    /** Says whether the topic has had fewer than so many lines in this period. If not, it counts one for that summary. */
    public synchronized boolean admit(String topic, int lines, String summary) {
        Repeats known = topics.computeIfAbsent(topic, unused -> new Repeats(clock.getAsLong()));
        known.latest = summary;
        known.repeats += ++known.lines > lines ? 1 : 0;
        return known.lines <= lines;
    }

    /** Prints the counts of topics whose period is over. */
    public synchronized void tick(long nowNanos) {
        if (topics.isEmpty()) {
            return;
        }
        topics.replaceAll((name, topic) -> {
            if (topic.repeats == 0 || nowNanos - topic.sinceNanos < PERIOD_NANOS) {
                return topic;
            }
            LOG.atWarn().addKeyValue("pool", pool).log("{} (repeated {} times in 30 s)", topic.latest, topic.repeats);
            // The count was the next period's first line.
            Repeats next = new Repeats(clock.getAsLong());
            next.lines = 1;
            return next;
        });
        topics.values().removeIf(topic -> nowNanos - topic.sinceNanos >= PERIOD_NANOS);
    }
}
