package io.respool.client;

import io.respool.net.Countdown;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The clients of all workers. Thread-safe, though a client itself may only be touched on its own loop. */
public final class Roster {
    private final List<LoopClients> workers = new CopyOnWriteArrayList<>();
    private final Map<Long, Client> byId = new ConcurrentHashMap<>();
    private final AtomicLong ids = new AtomicLong();
    private final AtomicInteger admitted = new AtomicInteger();
    private final AtomicInteger blocked = new AtomicInteger();
    private volatile long writesPausedUntilNanos = System.nanoTime();

    void add(LoopClients worker) {
        workers.add(worker);
    }

    public List<LoopClients> workers() {
        return workers;
    }

    /** Counts a connection in, unless there are that many already. */
    public boolean admit(int limit) {
        if (admitted.incrementAndGet() > limit) {
            leave();
            return false;
        }
        return true;
    }

    public void leave() {
        admitted.decrementAndGet();
    }

    public int size() {
        return byId.size();
    }

    long nextId() {
        return ids.incrementAndGet();
    }

    void add(Client client) {
        byId.put(client.id, client);
    }

    void remove(Client client) {
        byId.remove(client.id);
    }

    @Nullable
    Client find(long id) {
        return byId.get(id);
    }

    /** The clients that wait in a blocking command. */
    AtomicInteger blocked() {
        return blocked;
    }

    /** Notes a CLIENT PAUSE WRITE, during which writes are kept apart so that they do not hold up reads. */
    void pauseWritesUntil(long nanos) {
        writesPausedUntilNanos = nanos;
    }

    boolean areWritesPaused(long now) {
        return writesPausedUntilNanos - now > 0;
    }

    /** The bytes that all clients held at their workers' last look. */
    public long heldBytes() {
        return workers.stream().mapToLong(LoopClients::heldBytes).sum();
    }

    /** Applies the function to every client on its own loop, and gives the results that are not null. */
    <T> void gather(Function<Client, @Nullable T> function, Consumer<List<T>> callback) {
        List<T> results = Collections.synchronizedList(new ArrayList<>());
        Countdown loops = new Countdown(() -> callback.accept(results));
        for (LoopClients worker : workers) {
            Runnable done = loops.add();
            worker.loop.execute(() -> {
                for (Client client : worker.clients()) {
                    T result = function.apply(client);
                    if (result != null) {
                        results.add(result);
                    }
                }
                done.run();
            });
        }
        loops.start();
    }
}
