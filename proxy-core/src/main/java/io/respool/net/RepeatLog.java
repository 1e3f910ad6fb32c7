package io.respool.net;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Warnings that may come in floods: each topic is printed once a period, with the count of those left out. Thread-safe. */
public final class RepeatLog {
    private static final Logger LOG = LoggerFactory.getLogger("io.respool");
    private static final long PERIOD_NANOS = TimeUnit.SECONDS.toNanos(30);

    private static final class Repeats {
        final long sinceNanos;
        String latest = "";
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

    /** The topic must come from a small set, never from a client's text. */
    public synchronized void warn(String topic, String message) {
        Repeats known = topics.get(topic);
        if (known == null) {
            topics.put(topic, new Repeats(clock.getAsLong()));
            LOG.atWarn().addKeyValue("pool", pool).log(message);
        } else {
            known.latest = message;
            known.repeats++;
        }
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
            return new Repeats(clock.getAsLong());
        });
        topics.values().removeIf(topic -> nowNanos - topic.sinceNanos >= PERIOD_NANOS);
    }
}
