package io.respool.pool;

import io.netty.channel.EventLoop;
import io.respool.command.CommandTable;
import io.respool.config.Settings;
import io.respool.memory.Ledger;
import io.respool.memory.Share;
import io.respool.metrics.Counters;
import io.respool.net.Dialer;
import io.respool.net.InternalErrors;
import io.respool.net.Loop;
import io.respool.net.LoopThread;
import io.respool.net.Platform;
import io.respool.net.Transport;
import io.respool.net.Turns;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What all pools of a process share: the threads, the clock, the resolver and the memory ledger. Thread-safe. */
public final class EventLoops {
    public final Transport transport;
    public final Platform platform;
    public final InternalErrors errors;
    public final Ledger ledger = new Ledger(Runtime.getRuntime().maxMemory());

    final Dialer dialer;

    private final List<LoopThread> threads;

    /** Runs the home loops of the pools that have several loops. It has no clients, so nothing there waits behind them. */
    private final @Nullable LoopThread homeThread;

    private final List<EventLoop> all = new ArrayList<>();
    private final AtomicInteger nextThread = new AtomicInteger();
    private final AtomicInteger nextAcceptor = new AtomicInteger();

    public EventLoops(Settings settings, Platform platform) {
        this.platform = platform;
        errors = new InternalErrors(platform.clock());
        transport = platform.transport(settings.get(Settings.TRANSPORT));
        threads = newThreads(settings.workers(), "respool-loop");
        homeThread = threads.size() == 1 ? null : newThreads(1, "respool-home").get(0);
        dialer = new Dialer(transport);
        apply(settings);
    }

    private List<LoopThread> newThreads(int count, String name) {
        List<EventLoop> made = transport.newLoops(count, name, platform.clock());
        all.addAll(made);
        return made.stream()
                .map(events -> new LoopThread(events, ((Turns) events)::endTurnWith, platform, transport, errors))
                .toList();
    }

    /** The loop on which a new port accepts its clients. */
    public EventLoop nextAcceptor() {
        return all.get(nextAcceptor.getAndIncrement() % threads.size());
    }

    /** Takes the settings that belong to the process. */
    public void apply(Settings settings) {
        ledger.limitTo(settings.get(Settings.BUFFER_LIMIT));
        threads.forEach(thread -> thread.paceBy(settings.get(Settings.BATCH_DELAY)));
    }

    public int size() {
        return threads.size();
    }

    /** That many loops for a new pool. Each pool's first loop is on the thread after that of the pool before. */
    List<Loop> newLoops(int count) {
        int first = nextThread.getAndIncrement();
        Share share = ledger.openShare();
        return IntStream.range(0, count)
                .mapToObj(index -> new Loop(
                        index,
                        threads.get((first + index) % threads.size()),
                        new Counters(CommandTable.CAPACITY),
                        share))
                .toList();
    }

    /** The home loop of a pool with those loops: the only one, or else one apart from them all. */
    Loop homeOf(List<Loop> loops) {
        return homeThread == null || loops.size() == 1
                ? loops.get(0)
                : new Loop(loops.size(), homeThread, new Counters(CommandTable.CAPACITY), loops.get(0).subledger.share);
    }

    /** Ends the threads. Call it once every pool has stopped. */
    public CompletableFuture<Void> stop() {
        dialer.close();
        return CompletableFuture.allOf(all.stream().map(EventLoops::stop).toArray(CompletableFuture<?>[]::new));
    }

    private static CompletableFuture<Void> stop(EventLoop loop) {
        CompletableFuture<Void> ended = new CompletableFuture<>();
        loop.shutdownGracefully(0, 1, TimeUnit.SECONDS).addListener(done -> ended.complete(null));
        return ended;
    }
}
