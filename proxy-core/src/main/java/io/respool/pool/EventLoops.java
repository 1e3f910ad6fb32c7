package io.respool.pool;

import io.netty.channel.EventLoopGroup;
import io.netty.util.concurrent.EventExecutor;
import io.netty.util.concurrent.Ticker;
import io.respool.command.CommandTable;
import io.respool.config.Settings;
import io.respool.memory.Ledger;
import io.respool.memory.Share;
import io.respool.net.Dialer;
import io.respool.net.InternalErrors;
import io.respool.net.Loop;
import io.respool.net.LoopThread;
import io.respool.net.Transport;
import io.respool.net.TurnLoop;
import io.respool.stats.Counters;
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
    public final EventLoopGroup group;
    public final InternalErrors errors;
    public final Ledger ledger = new Ledger(Runtime.getRuntime().maxMemory());

    final Dialer dialer;

    private final List<LoopThread> threads = new ArrayList<>();

    /** Runs the home loops of the pools that have several loops. It has no clients, so nothing there waits behind them. */
    private final @Nullable LoopThread homeThread;

    private final List<EventLoopGroup> groups = new ArrayList<>();
    private final AtomicInteger nextThread = new AtomicInteger();

    public EventLoops(Settings settings, Ticker clock) {
        errors = new InternalErrors(clock);
        transport = Transport.named(settings.get(Settings.TRANSPORT));
        group = newGroup(settings.workers(), "respool-loop", clock);
        for (EventExecutor executor : group) {
            threads.add(newThread((TurnLoop) executor));
        }
        homeThread = threads.size() == 1
                ? null
                : newThread((TurnLoop) newGroup(1, "respool-home", clock).next());
        dialer = new Dialer(transport);
        apply(settings);
    }

    private LoopThread newThread(TurnLoop events) {
        return new LoopThread(events, events::endTurnWith, transport, errors);
    }

    private EventLoopGroup newGroup(int size, String name, Ticker clock) {
        EventLoopGroup made = TurnLoop.group(size, name, transport, clock);
        groups.add(made);
        return made;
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
                : new Loop(loops.size(), homeThread, new Counters(CommandTable.CAPACITY), loops.get(0).book.share);
    }

    /** Ends the threads. Call it once every pool has stopped. */
    public CompletableFuture<Void> stop() {
        dialer.close();
        return CompletableFuture.allOf(groups.stream().map(EventLoops::stop).toArray(CompletableFuture<?>[]::new));
    }

    private static CompletableFuture<Void> stop(EventLoopGroup group) {
        CompletableFuture<Void> ended = new CompletableFuture<>();
        group.shutdownGracefully(0, 1, TimeUnit.SECONDS).addListener(done -> ended.complete(null));
        return ended;
    }
}
