package io.respool.blocking;

import io.respool.net.Loop;
import io.respool.route.Router;
import io.respool.upstream.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * Looks at the keys that clients wait on. For an armed key this is a safety net, since SWAPDB, XGROUP DESTROY and a
 * demotion send no invalidation. For a key that is neither armed nor under a real block, it is the only way.
 *
 * <p>One EXISTS covers many lists and sorted sets, so the more of them are not armed, the more often they can be looked
 * at for under two commands a second each. A queue that has just been active is looked at sooner. Confined to the home loop.
 */
final class Poller {
    private static final long ARMED_NANOS = TimeUnit.MILLISECONDS.toNanos(1050);
    private static final long UNARMED_NANOS = TimeUnit.MILLISECONDS.toNanos(550);
    private static final int QUEUES_PER_TICK = 1000;
    private static final int COMMANDS_PER_TICK = 50;

    /** What the queues that share an EXISTS have in common. */
    private record Batch(Session session, int slot, boolean armed) {}

    private record Look(WaitQueue queue, Waiter as) {}

    private final Router router;
    private final WaitQueues queues;
    private Iterator<WaitQueue> next = Collections.emptyIterator();

    Poller(Router router, WaitQueues queues) {
        this.router = router;
        this.queues = queues;
    }

    void tick(long now) {
        assert router.upstreams().homeLoop().isCurrent();
        next = next.hasNext() ? next : queues.iterator();
        if (!next.hasNext()) {
            return;
        }
        Map<Batch, List<Look>> batches = new HashMap<>();
        int commands = 0;
        for (int i = 0; i < QUEUES_PER_TICK && commands < COMMANDS_PER_TICK && next.hasNext(); i++) {
            WaitQueue queue = next.next();
            Waiter first = queue.tend(now);
            if (first == null || queue.polling || !isReachable(queue)) {
                continue;
            }
            // Only an attempt tells a waiter that its server has become a replica.
            if (queue.existsOnlyWithData()
                    && !first.denials.has("EXISTS", now)
                    && !router.upstreams().server().isReplica()) {
                List<Look> looks = batches.computeIfAbsent(
                        new Batch(first.session, router.topology().slot(queue.key), queue.isArmed()),
                        unused -> new ArrayList<>());
                looks.add(new Look(queue, first));
                commands += looks.size() == 1 && isDue(queue, 1, now) ? 1 : 0;
            } else if (queue.isStream() ? isDue(queue, 1, now) : now - queue.polledNanos > ARMED_NANOS) {
                commands++;
                queue.polledNanos = now;
                queue.wake();
            }
        }
        batches.forEach((batch, all) -> {
            for (int from = 0; from < all.size(); from += Slices.SIZE) {
                List<Look> looks = all.subList(from, Math.min(from + Slices.SIZE, all.size()));
                if (looks.stream().anyMatch(look -> isDue(look.queue(), looks.size(), now))) {
                    looks.forEach(look -> look.queue().polledNanos = now);
                    looks.forEach(look -> look.queue().polling = true);
                    looks.get(0).as().loop.execute(() -> look(looks.get(0).as().loop, looks));
                }
            }
        });
    }

    /** @param sharers how many queues one command looks at */
    private boolean isDue(WaitQueue queue, int sharers, long now) {
        long interval = !queue.isArmed()
                ? Math.min(queues.isCrowded() ? 0 : UNARMED_NANOS / sharers, (now - queue.activeNanos) / 2)
                : queue.ripens ? UNARMED_NANOS : ARMED_NANOS;
        return now - queue.polledNanos > interval;
    }

    /** An attempt on a failing link could cost a waiter its connection. */
    private boolean isReachable(WaitQueue queue) {
        return !router.upstreams().isPaused()
                && router.topology().owner(queue.key).control().isUp();
    }

    /** Asks whether any of the keys exists, and narrows that down by halves. */
    private void look(Loop loop, List<Look> looks) {
        List<String> keys = looks.stream().map(look -> look.queue().key).toList();
        new Courier(router, looks.get(0).as(), loop, null).read("EXISTS", keys, count -> {
            int half = looks.size() / 2;
            if (count.integer() > 0 && count.integer() < looks.size()) {
                look(loop, looks.subList(0, half));
                look(loop, looks.subList(half, looks.size()));
                return;
            }
            for (Look look : looks) {
                look.queue().polling = false;
                if (count.integer() > 0) {
                    look.queue().wake();
                }
            }
        });
    }
}
