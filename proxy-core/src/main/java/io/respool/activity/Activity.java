package io.respool.activity;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.config.Settings;
import io.respool.feature.Caller;
import io.respool.net.Loop;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.stats.HotKeys;
import io.respool.stats.Views;
import io.respool.upstream.Upstreams;
import java.util.ArrayDeque;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** One loop's latencies, slow requests and hot keys. Its cost does not grow with the load. Confined to its loop. */
public final class Activity {
    private static final int SLOW_REQUESTS = 128;
    private static final int SAMPLES_PER_TICK = 4;

    private final Loop loop;
    private final Upstreams upstreams;
    private final HotKeys hotKeys = new HotKeys();
    private final ArrayDeque<Views.SlowRequest> slow = new ArrayDeque<>();
    private long slowNanos;
    private int untilSample = 1;
    private int gap = 1;
    private int meanGap = 1;
    private int samplesThisTick;

    public Activity(Loop loop, Upstreams upstreams) {
        this.loop = loop;
        this.upstreams = upstreams;
        slowNanos = upstreams.settings().get(Settings.SLOW_THRESHOLD).toNanos();
    }

    /** Counts a command, and says whether it is to be given to {@link #sample}. */
    public boolean count(int command) {
        loop.counters.calls[command]++;
        return --untilSample <= 0;
    }

    public void sample(int db, Command command, Request request) {
        int[] keys = Keys.positions(command, request);
        if (keys.length > 0) {
            hotKeys.sample(
                    db,
                    Resp.printable(request.get(keys[ThreadLocalRandom.current().nextInt(keys.length)])),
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
        gap = 1 + ThreadLocalRandom.current().nextInt(2 * meanGap - 1);
        untilSample = gap;
    }

    /** Records that a read from a client, of that many commands, has been answered. One of them stands for all. */
    public void answered(Caller client, int command, int commands, long arrivalNanos) {
        long nanos = loop.now() - arrivalNanos;
        loop.counters.latencyMicros(command).record(Math.max(nanos, 0) / 1000, commands);
        if (nanos > slowNanos) {
            if (slow.size() == SLOW_REQUESTS) {
                slow.removeLast();
            }
            String name = upstreams.server().commands().name(command);
            slow.addFirst(new Views.SlowRequest(
                    System.currentTimeMillis(),
                    nanos / 1000,
                    name,
                    commands,
                    client.id(),
                    Resp.printable(client.state().name)));
        }
    }

    public void tick(long now) {
        hotKeys.tick(now);
        slowNanos = upstreams.settings().get(Settings.SLOW_THRESHOLD).toNanos();
        if (samplesThisTick < SAMPLES_PER_TICK / 2 && meanGap > 1) {
            meanGap /= 2;
            gap -= Math.max(0, untilSample - meanGap);
            untilSample = Math.min(untilSample, meanGap);
        }
        samplesThisTick = 0;
    }

    public List<Views.HotKey> hotKeys() {
        return hotKeys.rates();
    }

    public List<Views.SlowRequest> slowRequests() {
        return List.copyOf(slow);
    }
}
