package io.respool.activity;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.config.Settings;
import io.respool.connection.Upstreams;
import io.respool.feature.Peer;
import io.respool.local.ClientInfo;
import io.respool.metrics.CloseReason;
import io.respool.metrics.Counters;
import io.respool.net.Loop;
import io.respool.resp.Printable;
import io.respool.resp.Request;
import java.util.ArrayList;
import java.util.List;

/** What one pool's clients do on one loop. It samples their keys at a pace that does not grow with the load. Confined to its loop. */
public final class Activity {
    private static final int SAMPLES_PER_TICK = 4;

    final PoolActivity pool;
    final Loop loop;
    final Counters counters;

    /** For the commands that are noted only at their end, one at a time. */
    final Trace servedTrace = new Trace();

    long slowNanos;

    /** When the pool was last seen paused. */
    long pausedNanos;

    private final Upstreams upstreams;
    private final List<Usage> unsettled = new ArrayList<>();
    private long period;
    private long refusedSeen;
    private int untilSample = 1;
    private int gap = 1;
    private int meanGap = 1;
    private int samplesThisTick;

    public Activity(Loop loop, Upstreams upstreams, PoolActivity pool) {
        this.loop = loop;
        this.upstreams = upstreams;
        this.pool = pool;
        counters = loop.counters;
        pausedNanos = loop.nanos();
        period = Rate.periodOf(pausedNanos);
        readThreshold();
    }

    /** Starts counting for a new client, until {@link Usage#close}. */
    public Usage open(Peer client) {
        assert loop.isCurrent();
        return new Usage(this, client);
    }

    void remove(Usage usage) {

        if (usage.unsettledAt >= 0) {
            Usage last = unsettled.remove(unsettled.size() - 1);
            if (last != usage) {
                last.unsettledAt = usage.unsettledAt;
                unsettled.set(last.unsettledAt, last);
            }
        }
    }

    /** Counts a command, and says whether it is to be given to {@link #sample}. */
    public boolean count(int command) {
        counters.countCall(command);
        return --untilSample <= 0;
    }

    public void sample(Peer client, Command command, Request request) {
        int[] keys = Keys.positions(command, request);
        if (keys.length > 0) {
            String name = client.state().name;
            pool.hotKeys.sample(
                    client.state().db,
                    Printable.of(request.get(keys[loop.platform.random().nextInt(keys.length)])),
                    name.isEmpty() ? ClientInfo.address(client) : Printable.of(name),
                    gap);
        }
        skipSample();
    }

    /** Moves on to the next sample. The gaps are random, so that a repeating pipeline cannot hide a key. */
    public void skipSample() {
        if (++samplesThisTick > 2 * SAMPLES_PER_TICK) {
            samplesThisTick = SAMPLES_PER_TICK;
            meanGap = Math.min(2 * meanGap, 1 << 24);
        }
        gap = 1 + loop.platform.random().nextInt(2 * meanGap - 1);
        untilSample = gap;
    }

    public void tick(long now) {
        readThreshold();
        if (Rate.periodOf(now) != period) {
            settle();
        }
        if (upstreams.isPaused()) {
            pausedNanos = now;
        } else {
            pool.unpausedNanos = now;
        }
        if (counters.closed(CloseReason.MAX_CLIENTS) != refusedSeen) {
            refusedSeen = counters.closed(CloseReason.MAX_CLIENTS);
            pool.refusedClient(now);
        }
        if (samplesThisTick < SAMPLES_PER_TICK / 2 && meanGap > 1) {
            meanGap /= 2;
            gap -= Math.max(0, untilSample - meanGap);
            untilSample = Math.min(untilSample, meanGap);
        }
        samplesThisTick = 0;
    }

    private void readThreshold() {
        slowNanos = upstreams.settings().get(Settings.SLOW_THRESHOLD).toNanos();
        pool.slow.setThreshold(slowNanos);
    }

    /** The period of {@link Rate} in which what is unsettled was done. */
    long period() {
        return period;
    }

    void settleSoon(Usage usage) {
        usage.unsettledAt = unsettled.size();
        unsettled.add(usage);
    }

    /** Brings the pool's totals up to date with this loop's clients, and returns the time. */
    long settle() {
        unsettled.forEach(Usage::settle);
        unsettled.clear();
        long now = loop.nanos();
        period = Rate.periodOf(now);
        pool.hotKeys.age(now);
        pool.slow.chargeCauses(now);
        return now;
    }
}
