package io.respool.net;

import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.respool.resp.Window;
import io.respool.stats.Counters;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One event loop, and what its sockets share. A turn is one round of socket events; work put off to its end
 * is done once for all of them. Only {@link #nanos}, {@link #execute}, {@link #offer} and {@link #ask} may be called from other threads.
 */
public final class Loop implements Executor {
    private static final Logger LOG = LoggerFactory.getLogger(Loop.class);
    private static final long TICK_MILLIS = 25;
    private static final int CLIENT_READ_BYTES = 64 * 1024;
    private static final int UPSTREAM_READ_BYTES = 256 * 1024;

    private static final long MOST_OFFERED_BYTES = 64 << 20;
    private static final long TASK_BYTES = 128;

    public final int index;
    public final Counters counters;
    public final Pacer pacer = new Pacer();
    public final Window requestWindow = new Window();
    public final Window replyWindow = new Window();

    private final EventLoop events;
    private final Transport transport;
    private final LongSupplier clock;
    private final ReadBuffer clientReads = new ReadBuffer(CLIENT_READ_BYTES);
    private final ReadBuffer upstreamReads = new ReadBuffer(UPSTREAM_READ_BYTES);
    private final ArrayDeque<Runnable> putOff = new ArrayDeque<>();
    private final Set<LongConsumer> tickers = new LinkedHashSet<>();
    private final AtomicLong offeredBytes = new AtomicLong();
    private final Runnable endTurn = this::endTurn;
    private boolean endScheduled;
    private long nowNanos;

    /** @param clock gives nanoseconds, and must agree with the timers of the event loop */
    public Loop(int index, EventLoop events, Transport transport, Counters counters, LongSupplier clock) {
        this.clock = clock;
        nowNanos = clock.getAsLong();
        this.index = index;
        this.events = events;
        this.transport = transport;
        this.counters = counters;
        events.scheduleWithFixedDelay(this::tick, TICK_MILLIS, TICK_MILLIS, TimeUnit.MILLISECONDS);
    }

    public EventLoop events() {
        return events;
    }

    /** Reads the clock. */
    public long nanos() {
        return clock.getAsLong();
    }

    /** Reads the clock, and keeps the reading for {@link #now}. */
    public long readClock() {
        nowNanos = nanos();
        return nowNanos;
    }

    /** The time of the latest read from a socket, or of the latest tick. */
    public long now() {
        return nowNanos;
    }

    public boolean isCurrent() {
        return events.inEventLoop();
    }

    /** Runs the task on this loop, never within the caller, in the order given. Drops it once the loop has stopped. */
    @Override
    public void execute(Runnable task) {
        if (isCurrent()) {
            atEndOfTurn(task);
        } else {
            submit(() -> atEndOfTurn(task));
        }
    }

    /** Like {@link #execute} for a task that holds that many bytes, but returns false if the loop is too far behind. */
    public boolean offer(Runnable task, int bytes) {
        if (offeredBytes.get() > MOST_OFFERED_BYTES) {
            return false;
        }
        offeredBytes.addAndGet(bytes + TASK_BYTES);
        execute(() -> {
            offeredBytes.addAndGet(-bytes - TASK_BYTES);
            task.run();
        });
        return true;
    }

    /** Computes a value on this loop. */
    public <T> CompletableFuture<T> ask(Supplier<T> question) {
        return CompletableFuture.supplyAsync(question, events);
    }

    public void atEndOfTurn(Runnable task) {
        assert isCurrent();
        putOff.add(task);
        if (!endScheduled) {
            endScheduled = true;
            submit(endTurn);
        }
    }

    public Future<?> after(long nanos, Runnable task) {
        return events.schedule(() -> run(task), nanos, TimeUnit.NANOSECONDS);
    }

    /** Calls the ticker forty times a second with the time in nanoseconds. */
    public void startTicking(LongConsumer ticker) {
        assert isCurrent();
        tickers.add(ticker);
    }

    public void stopTicking(LongConsumer ticker) {
        tickers.remove(ticker);
    }

    /** Lets a channel read into the loop's own buffer. Its pipeline must hold no handler that keeps what it reads. */
    public void shareReadBuffer(Channel channel, boolean upstream) {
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
        for (Runnable task; (task = putOff.poll()) != null; ) {
            run(task);
        }
        endScheduled = false;
        pacer.endTurn(nowNanos);
    }

    private void tick() {
        long now = readClock();
        for (LongConsumer ticker : List.copyOf(tickers)) {
            run(() -> ticker.accept(now));
        }
    }

    private static void run(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException | Error e) {
            LOG.error("internal error", e);
        }
    }
}
