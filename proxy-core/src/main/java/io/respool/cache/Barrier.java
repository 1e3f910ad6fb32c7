package io.respool.cache;

import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.tracking.KeyTracker;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * One round trip on a node's control connection, for all the reads of one loop's turn. Redis sends each invalidation
 * before it answers what is sent later, so when the answer comes, every entry that is still current was so after those
 * reads arrived.
 */
final class Barrier {
    /** Redis's eviction sees no hit, so it is told of each key in use this often. */
    static final long TOUCH_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Source source;
    private final List<Consumer<Boolean>> waiting = new ArrayList<>();

    /** For each database, the keys to touch. */
    private final Map<Integer, List<String>> touched = new HashMap<>();

    /** A key of each slot that it vouches for. The node's answer for that key shows that it still serves such reads. */
    private final Map<Integer, String> bySlot = new HashMap<>();

    Barrier(Source source) {
        this.source = source;
    }

    /** One for all the entries of a node that is not in a cluster. */
    static Barrier ofAll(Source source) {
        Barrier barrier = new Barrier(source);
        barrier.bySlot.put(0, source.lastKey);
        return barrier;
    }

    static boolean isTouchDue(Entry entry, long now) {
        return now - entry.touchedNanos > TOUCH_NANOS;
    }

    /** Makes it vouch for an entry. */
    void add(Entry entry, long now) {
        if (bySlot.putIfAbsent(entry.slot, entry.keys.get(0)) == null) {
            source.lastKey = entry.keys.get(0);
        }
        if (isTouchDue(entry, now)) {
            entry.touchedNanos = now;
            source.used(entry);
            touched.computeIfAbsent(entry.name.db, db -> new ArrayList<>()).addAll(entry.keys);
        }
    }

    /** The callback is told whether the barrier held. */
    void whenAnswered(Consumer<Boolean> callback) {
        waiting.add(callback);
    }

    /** Sends it from that loop, where its callbacks run. Nothing may be added afterwards. */
    void send(Loop loop, KeyTracker tracker, Consumer<Reply> onError) {
        long sentNanos = loop.nanos();
        SwapDetector swapDetector = source.swapDetector;
        Consumer<Boolean> finish = held -> {
            if (held) {
                bySlot.keySet().forEach(slot -> source.proven(slot, sentNanos));
            }
            loop.execute(() -> waiting.forEach(callback -> callback.accept(held)));
        };
        tracker.barrier(source.node, KeyTracker.ANY_DB, commands(), replies -> {
            Reply verdict = replies.get(replies.size() - 1);
            if (verdict.isError()) {
                onError.accept(verdict);
                finish.accept(false);
            } else if (swapDetector == null) {
                finish.accept(true);
            } else {
                swapDetector.check(replies.get(replies.size() - 2), () -> finish.accept(true));
            }
        });
    }

    private List<byte[]> commands() {
        List<byte[]> commands = new ArrayList<>();
        touched.forEach((db, keys) -> {
            commands.add(Resp.select(db));
            int step = source.swapDetector == null ? 1 : KeyTracker.MOST_KEYS;
            for (int from = 0; from < keys.size(); from += step) {
                commands.add(Resp.command("TOUCH", keys.subList(from, Math.min(from + step, keys.size()))));
            }
        });
        // Any database will do: a slot, and the refusal of a replica that has lost its primary, are the same in all.
        bySlot.values().forEach(key -> commands.add(Resp.command("EXISTS", key)));
        if (source.swapDetector != null) {
            commands.add(SwapDetector.QUESTION);
        }
        return commands;
    }
}
