package io.respool.system.simulation.world;

import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.util.concurrent.AbstractScheduledEventExecutor;
import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.ImmediateEventExecutor;
import io.netty.util.concurrent.Promise;
import io.netty.util.concurrent.Ticker;
import io.respool.net.Turns;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;

/** An event loop without a thread. Each of its turns is one event, which comes a little after there is work. */
final class SimulatedLoop extends AbstractScheduledEventExecutor implements EventLoop, Turns {
    /** What a turn takes, so that a loop that keeps itself busy lets time pass. */
    private static final long TURN_NANOS = 2 * Scheduler.MICROSECOND;

    private final SimulatedPlatform platform;
    private final Scheduler scheduler;
    private final Random random;
    private final int lagMicros;
    private final Alarm alarm;
    private final Queue<Runnable> tasks = new ArrayDeque<>();
    private final Set<Runnable> ready = new LinkedHashSet<>();
    private final Promise<Void> termination = ImmediateEventExecutor.INSTANCE.newPromise();

    final Set<Channel> channels = new LinkedHashSet<>();

    private Runnable lastStep;
    private long asleepUntilNanos;
    private boolean stopped;

    /** @param lagMicros the longest that work waits for a turn */
    SimulatedLoop(SimulatedPlatform platform, Scheduler scheduler, int lagMicros) {
        this.platform = platform;
        this.scheduler = scheduler;
        this.lagMicros = lagMicros;
        random = new Random(scheduler.newRandom().nextLong());
        alarm = new Alarm(scheduler, this::turn);
    }

    /** Runs a socket's step in the next turn. */
    void signal(Runnable step) {
        if (ready.add(step)) {
            wake(0);
        }
    }

    void sleep(long nanos) {
        asleepUntilNanos = scheduler.nanos() + nanos;
    }

    /** Has a turn come after that delay, or sooner. */
    void wake(long delayNanos) {
        long lag = TURN_NANOS + random.nextInt(lagMicros + 1) * Scheduler.MICROSECOND;
        alarm.ringAfter(Math.max(delayNanos, asleepUntilNanos - scheduler.nanos()) + lag);
    }

    private void turn() {
        if (stopped) {
            return;
        }
        platform.enter(this, () -> {
            List<Runnable> sockets = new ArrayList<>(ready);
            ready.clear();
            Collections.shuffle(sockets, random);
            sockets.forEach(Runnable::run);
            fetchFromScheduledTaskQueue(tasks);
            for (int count = tasks.size(); count > 0; count--) {
                safeExecute(tasks.remove());
            }
            Runnable step = lastStep;
            lastStep = null;
            if (step != null) {
                step.run();
            }
        });
        alarm.cancel();
        if (!tasks.isEmpty() || !ready.isEmpty() || lastStep != null) {
            wake(0);
        } else if (nextScheduledTaskNano() >= 0) {
            wake(nextScheduledTaskNano());
        }
    }

    @Override
    public void execute(Runnable task) {
        if (stopped) {
            throw new RejectedExecutionException("the loop has stopped");
        }
        tasks.add(task);
        if (!inEventLoop()) {
            wake(0);
        }
    }

    @Override
    public void endTurnWith(Runnable step) {
        lastStep = step;
    }

    @Override
    public Ticker ticker() {
        return platform.clock();
    }

    @Override
    public boolean inEventLoop(Thread thread) {
        return platform.current() == this;
    }

    @Override
    public ChannelFuture register(Channel channel) {
        return register(new DefaultChannelPromise(channel, this));
    }

    @Override
    public ChannelFuture register(ChannelPromise promise) {
        channels.add(promise.channel());
        promise.channel().unsafe().register(this, promise);
        return promise;
    }

    @SuppressWarnings("deprecation") // Netty still requires it.
    @Override
    public ChannelFuture register(Channel channel, ChannelPromise promise) {
        return register(promise);
    }

    @Override
    public EventLoopGroup parent() {
        return this;
    }

    @Override
    public EventLoop next() {
        return this;
    }

    /** As Netty's own loops do, it closes its channels first. */
    @Override
    public Future<?> shutdownGracefully(long quietPeriod, long timeout, TimeUnit unit) {
        if (!stopped) {
            execute(() -> {
                List.copyOf(channels).forEach(Channel::close);
                stopWhenIdle();
            });
        }
        return terminationFuture();
    }

    private void stopWhenIdle() {
        if (tasks.isEmpty() && lastStep == null) {
            cancelScheduledTasks();
            stopped = true;
            termination.trySuccess(null);
        } else {
            execute(this::stopWhenIdle);
        }
    }

    @Override
    public Future<?> terminationFuture() {
        return termination;
    }

    @SuppressWarnings("deprecation") // Netty still requires it.
    @Override
    public void shutdown() {
        shutdownGracefully();
    }

    @Override
    public boolean isShuttingDown() {
        return stopped;
    }

    @Override
    public boolean isShutdown() {
        return stopped;
    }

    @Override
    public boolean isTerminated() {
        return stopped;
    }

    @Override
    public boolean awaitTermination(long timeout, TimeUnit unit) {
        return stopped;
    }
}
