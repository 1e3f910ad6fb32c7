package io.respool.net;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.embedded.EmbeddedChannel;
import io.respool.command.CommandTable;
import io.respool.memory.Ledger;
import io.respool.metrics.Counters;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** A loop on the test's own thread, with no socket. Its time moves only when the test says so. */
public final class ManualLoop {
    public final EmbeddedChannel channel = new EmbeddedChannel();
    public final Ledger ledger = new Ledger(1L << 30);
    public final Loop loop;

    public ManualLoop() {
        channel.freezeTime();
        loop = new Loop(
                0,
                new LoopThread(
                        channel.eventLoop(),
                        channel.eventLoop(),
                        new SystemPlatform(channel.eventLoop().ticker()),
                        NettyTransport.NIO,
                        new InternalErrors(channel.eventLoop().ticker())),
                new Counters(CommandTable.CAPACITY),
                ledger.openShare());
    }

    /** Runs the tasks that are due. */
    public void run() {
        channel.runPendingTasks();
        assertThat(loop.errors.count()).as("internal errors; see the log").isZero();
    }

    /** Moves time on a millisecond at a time, running timers and ticks. */
    public void advance(Duration time) {
        for (long left = time.toMillis(); left > 0; left--) {
            channel.advanceTimeBy(1, TimeUnit.MILLISECONDS);
            run();
        }
    }
}
