package io.respool.metrics;

import io.respool.stats.Snapshot;
import java.util.Arrays;
import java.util.function.ObjIntConsumer;
import org.jspecify.annotations.Nullable;

/** One pool's running totals on one loop, written and read on that loop alone. Commands are counted by their id. */
public final class Counters {
    public final Histogram batchCommands = Histogram.ofSizes();
    public long accepted;
    public long bytesIn;
    public long bytesOut;
    public long coalesced;
    public long reconnects;
    public long redirects;
    public long inFlight;
    public long waiting;

    private final long[] closed = new long[CloseReason.values().length];

    /** Null for a command that has not been seen. */
    private final @Nullable Tally[] commands;

    private static final class Tally {
        final Histogram latencyMicros = Histogram.ofMicros();
        long calls;
        long errors;
    }

    public Counters(int commandIds) {
        commands = new Tally[commandIds];
    }

    private Tally tally(int command) {
        Tally tally = commands[command];
        if (tally == null) {
            tally = new Tally();
            commands[command] = tally;
        }
        return tally;
    }

    public void countCall(int command) {
        tally(command).calls++;
    }

    public void countError(int command) {
        tally(command).errors++;
    }

    public Histogram latencyMicros(int command) {
        return tally(command).latencyMicros;
    }

    /** Gives the figures and the id of each command that has been seen. */
    public void forEachCommand(ObjIntConsumer<Snapshot.Command> taker) {
        for (int id = 0; id < commands.length; id++) {
            Tally tally = commands[id];
            if (tally != null) {
                taker.accept(new Snapshot.Command(tally.calls, tally.errors, tally.latencyMicros.snapshot()), id);
            }
        }
    }

    @SuppressWarnings("EnumOrdinal") // The array lives and dies with this process.
    public void countClosed(CloseReason reason) {
        closed[reason.ordinal()]++;
    }

    @SuppressWarnings("EnumOrdinal")
    public long closed(CloseReason reason) {
        return closed[reason.ordinal()];
    }

    public void add(Counters other) {
        for (int id = 0; id < commands.length; id++) {
            Tally more = other.commands[id];
            if (more != null) {
                Tally sum = tally(id);
                sum.calls += more.calls;
                sum.errors += more.errors;
                sum.latencyMicros.add(more.latencyMicros);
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
