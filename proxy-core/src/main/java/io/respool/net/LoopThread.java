package io.respool.net;

import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Ticker;
import io.respool.config.BatchDelay;
import io.respool.memory.Evictions;
import io.respool.resp.Window;
import java.util.ArrayDeque;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One thread's event loop, and what all pools on it share. A turn is one round of socket events; work put off to its end
 * is done once for all of them. Each pool sees it through a {@link Loop}.
 */
public final class LoopThread {
    private static final Logger LOG = LoggerFactory.getLogger(Loop.class);
    private static final int CLIENT_READ_BYTES = 64 * 1024;
    private static final int UPSTREAM_READ_BYTES = 256 * 1024;

    final EventLoop events;
    final Platform platform;
    final Ticker clock;
    final InternalErrors errors;
    final Evictions evictions;
    final Pacer pacer;
    final Window requestWindow = new Window();
    final Window replyWindow = new Window();

    long nowNanos;

    private final Transport transport;
    private final Executor lateInTurn;
    final ReadBuffer clientReads = new ReadBuffer(CLIENT_READ_BYTES, true);
    private final ReadBuffer upstreamReads = new ReadBuffer(UPSTREAM_READ_BYTES, false);
    private final ArrayDeque<Runnable> putOff = new ArrayDeque<>();
    private final Runnable endTurn = this::endTurn;

    private boolean endScheduled;
    private boolean ending;
    private boolean clockRead;

    /**
     * @param lateInTurn runs a step on the loop, after the socket events of its present turn
     */
    public LoopThread(
            EventLoop events, Executor lateInTurn, Platform platform, Transport transport, InternalErrors errors) {
        this.events = events;
        this.lateInTurn = lateInTurn;
        this.transport = transport;
        this.errors = errors;
        this.platform = platform;
        clock = platform.clock();
        nowNanos = clock.nanoTime();
        evictions = new Evictions(this::execute, clock::nanoTime);
        pacer = new Pacer(clock::nanoTime, platform::sleep);
    }

    /** Any thread may call this. */
    public void paceBy(BatchDelay delay) {
        pacer.limitTo(delay.toNanos());
        pacer.sleepOnlyWhileQueued(delay.auto());
    }

    void execute(Runnable task) {
        if (events.inEventLoop()) {
            atEndOfTurn(task);
        } else {
            submit(() -> atEndOfTurn(task));
        }
    }

    void atEndOfTurn(Runnable task) {
        assert events.inEventLoop();
        putOff.add(task);
        scheduleEnd();
    }

    void firstAtEndOfTurn(Runnable task) {
        assert events.inEventLoop();
        if (ending) {
            putOff.add(task);
        } else {
            putOff.addFirst(task);
        }
        scheduleEnd();
    }

    long noteRead() {
        if (!clockRead) {
            clockRead = true;
            nowNanos = clock.nanoTime();
            scheduleEnd();
        }
        return nowNanos;
    }

    private void scheduleEnd() {
        if (!endScheduled) {
            endScheduled = true;
            lateInTurn.execute(endTurn);
        }
    }

    void shareReadBuffer(Channel channel, boolean upstream) {
        if (transport.readsOneAtATime()) {
            channel.config().setRecvByteBufAllocator((upstream ? upstreamReads : clientReads).maxMessagesPerRead(2));
        }
    }

    private void submit(Runnable task) {
        try {
            events.execute(task);
        } catch (RejectedExecutionException e) {
            LOG.debug("dropped a task for a loop that has stopped");
        }
    }

    private void endTurn() {
        ending = true;
        for (Runnable task; (task = putOff.poll()) != null; ) {
            errors.run(task);
        }
        ending = false;
        endScheduled = false;
        clockRead = false;
        pacer.endTurn(nowNanos);
    }
}
