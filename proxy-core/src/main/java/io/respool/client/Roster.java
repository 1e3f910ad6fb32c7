package io.respool.client;

import io.respool.activity.PoolActivity;
import io.respool.feature.Peer;
import io.respool.feature.Peers;
import io.respool.metrics.CloseReason;
import io.respool.net.Countdown;
import io.respool.net.RepeatLog;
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

/** The clients of all a pool's loops. Thread-safe. */
public final class Roster implements Peers {
    public final PoolActivity activity;

    final ClientLog log;

    private final List<LoopClients> loops = new CopyOnWriteArrayList<>();
    final LargeRequests largeRequests = new LargeRequests();

    private final Map<Long, Client> byId = new ConcurrentHashMap<>();
    private final AtomicLong ids = new AtomicLong();
    private final AtomicInteger admitted = new AtomicInteger();
    private final AtomicInteger blocked = new AtomicInteger();

    public Roster(RepeatLog limit, long nowNanos) {
        log = new ClientLog(limit);
        activity = new PoolActivity(nowNanos);
    }

    void add(LoopClients clients) {
        loops.add(clients);
    }

    public List<LoopClients> loops() {
        return loops;
    }

    /** Counts a connection in, unless there are that many already. */
    public boolean admit(int limit) {
        if (admitted.incrementAndGet() > limit) {
            leave();
            return false;
        }
        return true;
    }

    /** The connections that have been counted in, also those that are not served yet. */
    public int admitted() {
        return admitted.get();
    }

    public void leave() {
        admitted.decrementAndGet();
    }

    @Override
    public int size() {
        return byId.size();
    }

    /** Logs a connection that was turned away before it became a client. */
    public void logRefusal(String pool, String address, CloseReason why, String cause) {
        log.refused(pool, address, why, cause);
    }

    long nextId() {
        return ids.incrementAndGet();
    }

    void add(Client client) {
        byId.put(client.id(), client);
    }

    void remove(Client client) {
        byId.remove(client.id());
    }

    @Override
    public @Nullable Peer find(long id) {
        return byId.get(id);
    }

    @Override
    public int blocked() {
        return blocked.get();
    }

    void countBlocked(int change) {
        blocked.addAndGet(change);
    }

    @Override
    public <T> void gather(Function<Peer, @Nullable T> function, Consumer<List<T>> callback) {
        List<T> results = Collections.synchronizedList(new ArrayList<>());
        Countdown asked = new Countdown(() -> callback.accept(results));
        for (LoopClients clients : loops) {
            Runnable done = asked.add();
            clients.loop.execute(() -> {
                for (Peer client : clients.peers()) {
                    T result = function.apply(client);
                    if (result != null) {
                        results.add(result);
                    }
                }
                done.run();
            });
        }
        asked.start();
    }
}
