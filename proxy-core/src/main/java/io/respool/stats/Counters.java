package io.respool.stats;

import java.util.Arrays;
import java.util.function.ObjIntConsumer;
import org.jspecify.annotations.Nullable;

/** One loop's running totals, written and read on that loop alone. Commands are counted by their id. */
public final class Counters {
    public final long[] calls;
    public final long[] errors;
    public final long[] closed = new long[CloseReason.values().length];
    public final Histogram batchCommands = Histogram.ofSizes();
    public long accepted;
    public long bytesIn;
    public long bytesOut;
    public long coalesced;
    public long reconnects;
    public long redirects;
    public long inFlight;
    public long waiting;

    private final @Nullable Histogram[] latencies;

    public Counters(int commandIds) {
        calls = new long[commandIds];
        errors = new long[commandIds];
        latencies = new Histogram[commandIds];
    }

    public void countCall(int command) {
        calls[command]++;
    }

    public void countError(int command) {
        errors[command]++;
    }

    @SuppressWarnings("EnumOrdinal") // The array lives and dies with this process.
    public long closed(CloseReason reason) {
        return closed[reason.ordinal()];
    }

    /** Gives the figures and the id of each command that has any. */
    public void forEachCommand(ObjIntConsumer<Snapshot.Command> taker) {
        for (int id = 0; id < calls.length; id++) {
            if (calls[id] + errors[id] > 0 || latencies[id] != null) {
                taker.accept(
                        new Snapshot.Command(
                                calls[id], errors[id], latencyMicros(id).snapshot()),
                        id);
            }
        }
    }

    public Histogram latencyMicros(int command) {
        Histogram histogram = latencies[command];
        if (histogram == null) {
            histogram = Histogram.ofMicros();
            latencies[command] = histogram;
        }
        return histogram;
    }

    @SuppressWarnings("EnumOrdinal") // The array lives and dies with this process.
    public void countClosed(CloseReason reason) {
        closed[reason.ordinal()]++;
    }

    public void add(Counters other) {
        for (int id = 0; id < calls.length; id++) {
            calls[id] += other.calls[id];
            errors[id] += other.errors[id];
            Histogram latency = other.latencies[id];
            if (latency != null) {
                latencyMicros(id).add(latency);
            }
        }
        Arrays.setAll(closed, i -> closed[i] + other.closed[i]);
        batchCommands.add(other.batchCommands);
        accepted += other.accepted;
        bytesIn += other.bytesIn;
        bytesOut += other.bytesOut;
        coalesced += other.coalesced;
        reconnects += other.reconnects;
        redirects += other.redirects;
        inFlight += other.inFlight;
        waiting += other.waiting;
    }
}
