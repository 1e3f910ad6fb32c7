package io.respool.pool;

import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.EventExecutor;
import io.respool.command.CommandTable;
import io.respool.config.Settings;
import io.respool.memory.Ledger;
import io.respool.net.Dialer;
import io.respool.net.Loop;
import io.respool.net.LoopThread;
import io.respool.net.Transport;
import io.respool.stats.Counters;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/** What all pools of a process share: the threads, the clock, the resolver and the memory ledger. Thread-safe. */
public final class EventLoops {
    public final Transport transport;
    public final EventLoopGroup group;
    public final Ledger ledger = new Ledger(Runtime.getRuntime().maxMemory());

    final Dialer dialer;

    private final List<LoopThread> threads = new ArrayList<>();
    private final AtomicInteger nextThread = new AtomicInteger();

    /** @param clock gives nanoseconds */
    public EventLoops(Settings settings, LongSupplier clock) {
        transport = Transport.named(settings.get(Settings.TRANSPORT));
        group = new MultiThreadIoEventLoopGroup(
                settings.workers(), new DefaultThreadFactory("respool-loop"), transport.handler());
        for (EventExecutor executor : group) {
            threads.add(new LoopThread((EventLoop) executor, transport, ledger, clock));
        }
        dialer = new Dialer(transport);
        apply(settings);
    }

    /** Takes the settings that belong to the process. */
    public void apply(Settings settings) {
        ledger.limitTo(settings.get(Settings.BUFFER_LIMIT));
    }

    public int size() {
        return threads.size();
    }

    /** That many loops for a new pool. Each pool's first loop, its home, is on the thread after that of the pool before. */
    List<Loop> newLoops(int count) {
        int first = nextThread.getAndIncrement();
        return IntStream.range(0, count)
                .mapToObj(index -> new Loop(
                        index, threads.get((first + index) % threads.size()), new Counters(CommandTable.CAPACITY)))
                .toList();
    }

    /** Ends the threads. Call it once every pool has stopped. */
    public CompletableFuture<Void> stop() {
        CompletableFuture<Void> ended = new CompletableFuture<>();
        dialer.close();
        group.shutdownGracefully(0, 1, TimeUnit.SECONDS).addListener(done -> ended.complete(null));
        return ended;
    }
}
