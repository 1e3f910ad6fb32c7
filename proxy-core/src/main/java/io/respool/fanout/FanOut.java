package io.respool.fanout;

import io.respool.memory.Holding;
import io.respool.net.Loop;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Carries messages, and the tasks that must keep their place among them, from the home loop to the clients' loops. What
 * waits for a loop is charged to the ledger. If the ledger wants it back, the source with the most waiting loses its
 * messages, and their recipients are closed. Call it on the home loop.
 */
public final class FanOut {
    /** What a waiting message costs beside its bytes. */
    private static final int PARCEL_BYTES = 64;

    private sealed interface Item {}

    private record Task(Runnable task) implements Item {}

    private record Parcel(Audience<?> source, Recipient[] recipients, byte[] frame, boolean nodeLocal) implements Item {
        long bytes() {
            return (long) frame.length + PARCEL_BYTES;
        }
    }

    private final Loop home;
    private final List<Outbox> fanOut;

    public FanOut(Loop home, List<Loop> loops) {
        this.home = home;
        fanOut = loops.stream().map(Outbox::new).toList();
    }

    public void send(Audience<?> audience, byte[] frame, boolean nodeLocal) {
        Recipient[][] byLoop = audience.byLoop(fanOut.size());
        for (int i = 0; i < byLoop.length; i++) {
            if (byLoop[i].length > 0) {
                fanOut.get(i).add(new Parcel(audience, byLoop[i], frame, nodeLocal));
            }
        }
    }

    /** Runs the task on that loop, after the messages sent so far and before any later one. */
    public void run(Loop loop, Runnable task) {
        fanOut.get(loop.index).add(new Task(task));
    }

    /** Closes the recipient once it has been given the messages sent so far. */
    public void cutOff(Recipient recipient) {
        run(recipient.loop(), recipient::cutOff);
    }

    private final class Outbox {
        private final Loop loop;

        // These three are guarded by this object's lock.
        private final ArrayDeque<Item> queue = new ArrayDeque<>();
        private long bytes;
        private boolean scheduled;

        private final Holding charge = new Holding(home.subledger, false, this::shed);

        Outbox(Loop loop) {
            this.loop = loop;
        }

        synchronized void add(Item item) {
            assert home.isCurrent();
            queue.add(item);
            bytes += item instanceof Parcel parcel ? parcel.bytes() : 0;
            settle();
            if (!scheduled) {
                scheduled = true;
                loop.execute(this::deliver);
            }
        }

        /** Takes only what is there at its start, so that a steady stream cannot keep the loop from its sockets. */
        private void deliver() {
            try {
                Item item;
                for (int left = begin(); left > 0 && (item = next()) != null; left--) {
                    if (item instanceof Parcel parcel) {
                        deliver(parcel);
                    } else if (item instanceof Task task) {
                        task.task().run();
                    }
                }
            } finally {
                end();
            }
        }

        private void deliver(Parcel parcel) {
            try (Message message = new Message(parcel.frame(), parcel.nodeLocal())) {
                for (Recipient recipient : parcel.recipients()) {
                    recipient.deliver(message);
                }
            }
        }

        private synchronized int begin() {
            return queue.size();
        }

        private synchronized @Nullable Item next() {
            Item item = queue.poll();
            bytes -= item instanceof Parcel parcel ? parcel.bytes() : 0;
            return item;
        }

        private synchronized void end() {
            scheduled = !queue.isEmpty();
            if (scheduled) {
                loop.after(0, this::deliver);
            }
            if (charge.isCharged()) {
                home.execute(this::settle);
            }
        }

        /** Brings the account up to date. */
        private synchronized void settle() {
            charge.resize(bytes);
        }

        private synchronized void shed() {
            if (!charge.isCharged()) {
                return;
            }
            charge.resize(0);
            List<Parcel> parcels = queue.stream()
                    .filter(Parcel.class::isInstance)
                    .map(Parcel.class::cast)
                    .toList();
            Map<Audience<?>, Long> bySource = new HashMap<>();
            parcels.forEach(parcel -> bySource.merge(parcel.source(), parcel.bytes(), Long::sum));
            if (!bySource.isEmpty()) {
                Audience<?> largest = Collections.max(bySource.entrySet(), Map.Entry.comparingByValue())
                        .getKey();
                parcels.stream()
                        .filter(parcel -> parcel.source() == largest)
                        .map(Parcel::recipients)
                        .distinct()
                        .flatMap(Arrays::stream)
                        .forEach(Recipient::cutOff);
                queue.removeIf(item -> item instanceof Parcel parcel && parcel.source() == largest);
                bytes -= bySource.getOrDefault(largest, 0L);
            }
            settle();
        }
    }
}
