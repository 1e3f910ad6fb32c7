package io.respool.blocking;

import io.respool.command.BlockingRead;
import io.respool.resp.Reply;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One try for one waiter, with its <i>twin</i>: the command that does what the blocking one does, without waiting.
 * Confined to its sender's loop.
 */
final class Attempt {
    private final WaiterSender sender;
    private final Waiter waiter;
    private final Consumer<Attempt> callback;

    /** The keys that it tries. */
    final List<String> keys;

    /** When each of those keys was due to expire. A pop that empties a key deletes that with it. */
    final Map<String, Long> expiryNanos = new HashMap<>(0);

    /** The client's reply, or its start if it has streamed; null if nothing was taken. */
    byte @Nullable [] taken;

    @Nullable
    Reply error;

    Attempt(WaiterSender sender, List<String> keys, Consumer<Attempt> callback) {
        this.sender = sender;
        this.keys = keys;
        this.callback = callback;
        waiter = sender.waiter();
    }

    void send() {
        if (waiter.command instanceof BlockingRead read && read.takesNewEntries()) {
            for (WaitLine.Place place : waiter.places) {
                WaitQueue queue = place.queue;
                List<Leftovers.Entry> entries = Leftovers.takeStranded(queue, read.count());
                if (!entries.isEmpty()) {
                    claim(read, queue, entries);
                    return;
                }
            }
        }
        boolean readsExpiry = waiter.command.pops()
                && !waiter.denials.has("PTTL", sender.loop().now());
        for (String key : readsExpiry ? keys : List.<String>of()) {
            sender.read("PTTL", List.of(key), ttl -> {
                if (ttl.integer() >= 0) {
                    long nanos = Math.min(TimeUnit.MILLISECONDS.toNanos(ttl.integer()), Long.MAX_VALUE / 2);
                    expiryNanos.put(key, sender.loop().nanos() + nanos);
                }
            });
        }
        LargeReply large =
                new LargeReply(waiter, start -> Objects.requireNonNull(waiter.command.shape(keys, Reply.of(start))));
        sender.take(WaiterSender.TWIN, keys.get(0), waiter.command.twin(keys), large, reply -> {
            error = reply.isError() ? reply : null;
            taken = reply.isError() ? null : large.head() != null ? large.head() : waiter.command.shape(keys, reply);
            callback.accept(this);
        });
    }

    /** Claims entries that were read for a client that had gone. One that has been delivered again since is not idle enough. */
    private void claim(BlockingRead read, WaitQueue queue, List<Leftovers.Entry> entries) {
        long heldNanos = sender.loop().nanos() - entries.get(entries.size() - 1).sinceNanos();
        // Redis counts in whole milliseconds, by another clock.
        long idleMillis = Math.max(0, TimeUnit.NANOSECONDS.toMillis(heldNanos - heldNanos / 100) - 1);
        List<String> ids = entries.stream().map(Leftovers.Entry::id).toList();
        sender.take("XCLAIM", queue.key, read.claim(queue.key, ids, idleMillis), null, reply -> {
            taken = BlockingRead.shapeClaimed(queue.key, reply, waiter.session.protocol());
            if (WaiterSender.isRefusedForNow(reply)) {
                queue.stranded.addAll(entries);
                error = reply;
            } else if (reply.isLost()) {
                error = reply;
            }
            if (taken == null && error == null) {
                send();
            } else {
                callback.accept(this);
            }
        });
    }
}
