package io.respool.blocking;

import io.respool.command.BlockingPop;
import io.respool.command.BlockingRead;
import io.respool.command.Command;
import io.respool.link.Traits;
import io.respool.memory.Account;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Delivers what was taken for a waiter, and looks after it if the client has gone. A popped element goes to the next
 * waiter, or else back to its key. A group's entries are pending on the consumer that left, and the group's next reader
 * claims them. Thread-safe.
 */
final class Leftovers {
    /** A stream's entry that no client has seen, and since when it has been known to be so. */
    record Entry(String id, long sinceNanos) {}

    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** Past this many in one queue, entries just stay pending, as they do when a direct client leaves. */
    private static final int MOST_STRANDED = 512;

    private final Router router;
    private final WaitQueues queues;
    private final AtomicInteger held = new AtomicInteger();

    /** For each loop, what it puts back at the end of its turn. It goes in reverse, which restores the order. */
    private final Map<Loop, Deque<Element>> due = new ConcurrentHashMap<>();

    Leftovers(Router router, WaitQueues queues) {
        this.router = router;
        this.queues = queues;
    }

    boolean isEmpty() {
        return held.get() == 0;
    }

    /** @param expiryNanos when the key was due to expire; null if never, or if that is not known */
    void deliver(Waiter waiter, String key, byte[] reply, @Nullable Long expiryNanos) {
        waiter.serve(reply, () -> {
            if (waiter.command instanceof BlockingRead read) {
                strand(waiter, read, Reply.of(reply));
            } else if (!passOn(waiter, key, reply, expiryNanos) && waiter.command instanceof BlockingPop pop) {
                new Element(waiter, pop, key, reply, expiryNanos).putBackSoon();
            }
        });
    }

    /** Gives it to the first waiter, if that would have got the same reply. */
    private boolean passOn(Waiter gone, String key, byte[] reply, @Nullable Long expiryNanos) {
        WaitQueue queue = queues.find(gone, key);
        Waiter next = queue == null
                ? null
                : queue.claimIf(waiter -> waiter.session.protocol() == gone.session.protocol()
                        && Arrays.equals(waiter.command.twin(List.of(key)), gone.command.twin(List.of(key))));
        if (next != null) {
            deliver(next, key, reply, expiryNanos);
        }
        return next != null;
    }

    private void strand(Waiter gone, BlockingRead read, Reply reply) {
        long now = gone.loop.nanos();
        BlockingRead.streams(reply).forEach((key, entries) -> {
            WaitQueue queue = read.takesNewEntries() ? queues.find(gone, key) : null;
            if (queue != null) {
                entries.elements().stream()
                        .limit(Math.max(0, MOST_STRANDED - queue.stranded.size()))
                        .forEach(entry -> queue.stranded.add(
                                new Entry(entry.elements().get(0).text(), now)));
                queue.wake();
            }
        });
    }

    /** Takes up to that many of the queue's stranded entries, the oldest first. */
    static List<Entry> takeStranded(WaitQueue queue, long most) {
        List<Entry> entries = new ArrayList<>();
        for (Entry entry; entries.size() < most && (entry = queue.stranded.poll()) != null; ) {
            entries.add(entry);
        }
        return entries;
    }

    /** What one pop took, on its way back. Confined to the loop of the client that left. */
    private final class Element {
        private final WaiterSender sender;
        private final BlockingPop pop;
        private final String key;
        private final byte[] reply;
        private final @Nullable Long expiryNanos;
        private final Account account;
        private final Runnable resolve;
        private boolean evicted;

        Element(Waiter gone, BlockingPop pop, String key, byte[] reply, @Nullable Long expiryNanos) {
            this.pop = pop;
            this.key = key;
            this.reply = reply;
            this.expiryNanos = expiryNanos;
            sender = new WaiterSender(router, gone, gone.loop, null);
            account = gone.loop.subledger.open(bytes -> evicted = true);
            account.setOnlyCopy(true);
            account.charge(reply.length);
            held.incrementAndGet();
            resolve = gone.unresolved.add();
        }

        void putBackSoon() {
            Deque<Element> stack = due.computeIfAbsent(sender.loop(), unused -> new ArrayDeque<>());
            stack.push(this);
            sender.loop().execute(() -> {
                for (Element element; (element = stack.poll()) != null; ) {
                    element.putBack();
                }
            });
        }

        /** A key that the pop emptied has lost its time to live, and gets it back, unless another push has made it anew. */
        private void putBack() {
            if (expiryNanos == null) {
                push(0);
                return;
            }
            send("EXISTS", Resp.command("EXISTS", key), 0, exists -> {
                long millis = TimeUnit.NANOSECONDS.toMillis(
                        expiryNanos - sender.loop().nanos());
                if (WaiterSender.isRefusedForNow(exists) || exists.isLost()) {
                    retry(exists);
                } else if (exists.integer() != 0) {
                    push(0);
                } else if (millis > 0) {
                    push(millis);
                } else {
                    // It would have expired with its key by now.
                    done();
                }
            });
        }

        private void push(long ttlMillis) {
            send("push", pop.undo(Reply.of(reply)), Command.WRITES | Traits.POPS, pushed -> {
                if (WaiterSender.isRefusedForNow(pushed)) {
                    retry(pushed);
                } else if (ttlMillis > 0 && !pushed.isError() && !pop.foundOthers(Reply.of(reply), pushed)) {
                    send(
                            "PEXPIRE",
                            Resp.command("PEXPIRE", key, Long.toString(ttlMillis)),
                            Command.WRITES,
                            set -> done("restore the time to live", set));
                } else {
                    // A push that was lost may have run, so it is not repeated.
                    done("put back an element", pushed);
                }
            });
        }

        private void send(String name, byte[] command, int traits, Consumer<Reply> callback) {
            sender.send(name, key, command, traits, callback);
        }

        private void retry(Reply refusal) {
            if (evicted || router.upstreams().isStopping()) {
                done("put back an element", refusal);
                return;
            }
            warn("still trying to put back an element", refusal);
            sender.loop().after(RETRY_NANOS, () -> {
                if (passOn(sender.waiter(), key, reply, expiryNanos)) {
                    done();
                } else {
                    putBack();
                }
            });
        }

        private void done(String action, Reply outcome) {
            if (outcome.isError()) {
                warn("could not " + action, outcome);
            }
            done();
        }

        private void done() {
            account.close();
            resolve.run();
            held.decrementAndGet();
        }

        private void warn(String what, Reply error) {
            router.upstreams()
                    .log()
                    .warn(
                            "undo",
                            "%s of '%s' that was popped for a client that left: %s"
                                    .formatted(what, Resp.printable(key), error.text()));
        }
    }
}
