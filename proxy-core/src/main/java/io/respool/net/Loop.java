package io.respool.net;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.ScheduledFuture;
import io.respool.memory.Share;
import io.respool.memory.Subledger;
import io.respool.metrics.Counters;
import io.respool.resp.Window;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One event loop as one pool sees it, with that pool's counters and tickers. Only {@link #nanos}, {@link #execute},
 *  {@link #ask} and {@link #stop} may be called from other threads.
 */
public final class Loop implements Executor {

    public final int index;
    public final Counters counters;
    public final Platform platform;
    public final InternalErrors errors;
    public final Pacer pacer;
    public final Subledger subledger;
    public final Slicer slicer = new Slicer(this);
    public final Window requestWindow;
    public final Window replyWindow;

    private final LoopThread thread;
    private final EventLoop events;
    private final Set<LongConsumer> tickers = new LinkedHashSet<>();
    private final Future<?> ticks;
    private final Set<Future<?>> timers = ConcurrentHashMap.newKeySet();
    private volatile boolean stopped;

    /** The tickers as they were last listed; null if they have changed since. */
    private LongConsumer @Nullable [] listed;

    /** @param index its place among its pool's loops */
    public Loop(int index, LoopThread thread, Counters counters, Share share) {
        this.index = index;
        this.thread = thread;
        this.counters = counters;
        events = thread.events;
        platform = thread.platform;
        errors = thread.errors;
        pacer = thread.pacer;
        subledger = new Subledger(share, thread.evictions);
        requestWindow = thread.requestWindow;
        replyWindow = thread.replyWindow;
        ticks = events.scheduleWithFixedDelay(this::tick, Times.TICK, Times.TICK, TimeUnit.NANOSECONDS);
    }

    /** Ends the ticks and timers and gives back the memory, when its pool has stopped. */
    public void stop() {
        stopped = true;
        ticks.cancel(false);
        timers.forEach(timer -> timer.cancel(false));
        subledger.share.close();
    }

    public EventLoop events() {
        return events;
    }

    /** Reads the clock. */
    public long nanos() {
        return thread.clock.nanoTime();
    }

    /** Reads the clock, and keeps the reading for {@link #now}. */
    public long readClock() {
        thread.nowNanos = nanos();
        return thread.nowNanos;
    }

    /** Notes a read from a socket, and returns {@link #now}. Only a turn's first read looks at the clock. */
    public long noteRead() {
        return thread.noteRead();
    }

    /** The time of the first read in this turn or the last, or of a later tick. */
    public long now() {
        return thread.nowNanos;
    }

    public boolean isCurrent() {
        return events.inEventLoop();
    }

    /** Runs the task on this loop, never within the caller, in the order given. Drops it once the loop has stopped. */
    @Override
    public void execute(Runnable task) {
        thread.execute(task);
    }

    /** Computes a value on this loop. */
    public <T> CompletableFuture<T> ask(Supplier<T> question) {
        return CompletableFuture.supplyAsync(question, events);
    }

    public void atEndOfTurn(Runnable task) {
        thread.atEndOfTurn(task);
    }

    /** The same, but ahead of the other tasks, unless those have begun to run. */
    public void firstAtEndOfTurn(Runnable task) {
        thread.firstAtEndOfTurn(task);
    }

    /** Runs the task after that time, unless the pool has stopped by then. */
    @SuppressWarnings("CollectionUndefinedEquality") // Netty's futures are equal only to themselves.
    public Future<?> after(long nanos, Runnable task) {
        ScheduledFuture<?> timer = events.schedule(() -> errors.run(task), nanos, TimeUnit.NANOSECONDS);
        timers.add(timer);
        timer.addListener(timers::remove);
        if (stopped) {
            timer.cancel(false);
        }
        return timer;
    }

    /** Runs the task when one of Netty's operations on this loop ends. Netty itself would only log what it throws. */
    public void whenDone(io.netty.util.concurrent.Future<?> operation, Runnable task) {
        operation.addListener(done -> errors.run(task));
    }

    /** Calls the ticker forty times a second with the time in nanoseconds. */
    public void startTicking(LongConsumer ticker) {
        assert isCurrent();
        listed = tickers.add(ticker) ? null : listed;
    }

    public void stopTicking(LongConsumer ticker) {
        listed = tickers.remove(ticker) ? null : listed;
    }

    /** Lets a channel read into the loop's own buffer. Its pipeline must hold no handler that keeps what it reads. */
    public void shareReadBuffer(Channel channel, boolean upstream) {
        thread.shareReadBuffer(channel, upstream);
    }

    /** Whether a buffer that was read from a client's socket may be kept. */
    public boolean mayKeep(ByteBuf read) {
        return !thread.clientReads.is(read);
    }

    private void tick() {
        long now = readClock();
        LongConsumer[] due = listed == null ? tickers.toArray(LongConsumer[]::new) : listed;
        listed = due;
        for (LongConsumer ticker : due) {
            errors.run(() -> ticker.accept(now));
        }
    }
}
