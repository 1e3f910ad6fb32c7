package io.respool.blocking;

import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.route.Router;
import io.respool.spare.Spares;
import io.respool.stats.Views;
import io.respool.upstream.Lane;
import io.respool.upstream.Upstreams;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Clients that wait for data without holding a connection. Each key's queue goes round one cycle: arm the key; when it
 * may hold data, try the twin command for the longest waiting, and for twice as many while all succeed; arm again.
 *
 * <p>Unlike the other registries it has a lock instead of a loop, so that a worker can put the attempts for a push right
 * behind that push. Any loop may call it.
 */
public final class Parking {
    private static final long POLL_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int POLLS_PER_TICK = 25;
    private static final int UNTRACKED_POLLS_PER_TICK = 500;

    private static final byte[] NO_REPLY = {};

    private final Upstreams upstreams;
    private final Attempts attempts;
    private final WaitQueues queues = new WaitQueues();
    private long arrivals;
    private final AtomicInteger parked = new AtomicInteger();

    Parking(Router router, Spares spares) {
        upstreams = router.upstreams();
        attempts = new Attempts(router, spares);
        Loop home = upstreams.homeLoop();
        home.execute(() -> home.startTicking(this::poll));
    }

    /** How many clients are parked. */
    public int size() {
        return parked.get();
    }

    /** Whether nobody waits, and nothing is on its way to being put back. */
    public boolean isIdle() {
        return parked.get() == 0 && attempts.isIdle();
    }

    /** Serves the waiter at once if Redis can, behind those already waiting, and else parks it. */
    public synchronized void enter(Waiter waiter) {
        waiter.order = arrivals++;
        List<String> untried = new ArrayList<>(waiter.command.keys());
        untried.removeIf(key -> {
            WaitQueue queue = queues.find(waiter, key);
            return queue != null
                    && !queue.isStream()
                    && !queue.idle.isEmpty()
                    && List.of("", "none", queue.type).contains(queue.seenType);
        });
        new FirstAttempt(waiter, attempts, upstreams.server().version(), outcome -> entered(waiter, outcome))
                .start(untried);
    }

    private synchronized void entered(Waiter waiter, Optional<Reply> outcome) {
        if (outcome.isEmpty()) {
            park(waiter);
        } else if (outcome.get().isError()) {
            fail(waiter, outcome.get());
        } else {
            serve(waiter, outcome.get().bytes());
        }
    }

    private void park(Waiter waiter) {
        if (waiter.verdict == null) {
            queues.join(waiter);
            waiter.parked = true;
            parked.incrementAndGet();
            waiter.loop.execute(waiter.owner::parked);
        }
        rest(waiter);
    }

    /** Ends the wait with that reply, unless an attempt in flight succeeds. Returns whether it was still waiting. */
    public synchronized boolean release(Waiter waiter, byte[] reply) {
        if (waiter.finished || waiter.verdict != null) {
            return false;
        }
        waiter.verdict = reply;
        if (!waiter.attempting) {
            finish(waiter, reply);
        } else if (waiter.interrupt != null) {
            waiter.interrupt.run();
        }
        return true;
    }

    /** The client has gone. */
    public void leave(Waiter waiter) {
        release(waiter, NO_REPLY);
    }

    /**
     * Puts attempts right behind a command that adds that many elements, so that its client's next command finds the
     * waiters served. Returns false, having done nothing, if they cannot all go in that lane.
     */
    public synchronized boolean serveBehind(Lane lane, String key, String type, int elements) {
        List<WaitQueue> fed = new ArrayList<>();
        List<Waiter> served = new ArrayList<>();
        for (WaitQueue queue : queues.on(key)) {
            if (queue.db != lane.session().db() || !queue.type.equals(type)) {
                continue;
            }
            if (queue.attempts > 0 || queue.wantsRound()) {
                return false;
            }
            int left = elements;
            for (Waiter waiter : queue.idle) {
                if (waiter.command.consumes() && left-- == 0) {
                    break;
                }
                String destination = waiter.command.destination();
                if (waiter.twinDenied
                        || !waiter.session.equals(lane.session())
                        || (destination != null && isWanted(List.of(destination)))) {
                    return false;
                }
                fed.add(queue);
                served.add(waiter);
            }
        }
        for (int i = 0; i < served.size(); i++) {
            fed.get(i).touched = true;
            fed.get(i).behindPushes++;
            attempt(fed.get(i), served.get(i), lane);
        }
        return true;
    }

    /** Whether anyone waits on a key of one of these names. */
    public synchronized boolean isWanted(Collection<String> keys) {
        return keys.stream().anyMatch(key -> !queues.on(key).isEmpty());
    }

    /** Serves the waiters on these keys, or on all keys if null, and then runs the task. */
    public synchronized void settle(@Nullable Collection<String> keys, Runnable done) {
        Countdown countdown = new Countdown(done);
        for (WaitQueue queue : keys == null
                ? queues.all()
                : keys.stream().flatMap(key -> queues.on(key).stream()).toList()) {
            settle(queue, List.of(countdown));
        }
        countdown.start();
    }

    private void settle(WaitQueue queue, List<Countdown> countdowns) {
        countdowns.forEach(countdown -> queue.settling.add(new WaitQueue.Settling(countdown, countdown.add())));
        queue.promising = true;
        queue.touched = true;
        advance(queue);
    }

    synchronized void invalidate(String key) {
        for (WaitQueue queue : queues.on(key)) {
            // After the proxy's own change, arming again is the cheaper way to learn whether anything is left.
            queue.signalled = !queue.touched && queue.behindPushes == 0;
            queue.promising |= queue.signalled;
            queue.seenType = "";
            disarm(queue);
        }
    }

    /** Arms every key again: Redis has forgotten them, or they are on another node now. */
    synchronized void invalidateAll() {
        queues.all().forEach(this::disarm);
    }

    private void disarm(WaitQueue queue) {
        queue.armed = false;
        advance(queue);
    }

    /** The safety net, for what changes a key without an invalidation. */
    private synchronized void poll(long now) {
        boolean untracked = attempts.isPolling();
        for (WaitQueue queue : queues.takeDue(
                now, untracked ? 0 : POLL_NANOS, untracked ? UNTRACKED_POLLS_PER_TICK : POLLS_PER_TICK)) {
            disarm(queue);
        }
    }

    private void advance(WaitQueue queue) {
        if (queue.attempts > 0 || (queue.wantsRound() && queue.behindPushes > 0)) {
            return;
        }
        if (queue.wantsRound()) {
            // As on Redis, a key that became ready first is served to the end before the next key of the same waiters.
            for (WaitQueue other : queue.idle.first().queues) {
                if (other.attempts > 0) {
                    other.followers.add(queue);
                    return;
                }
            }
            queue.promising = false;
            queue.missed = false;
            for (int i = 0; i < queue.burst && !queue.idle.isEmpty(); i++) {
                queue.attempts++;
                attempt(queue, queue.idle.first(), null);
            }
            return;
        }
        queue.releaseSettling();
        queue.takeFollowers().forEach(this::advance);
        if (queue.idle.isEmpty() || queue.arming) {
            return;
        }
        if (!queue.armed) {
            queue.arming = true;
            queue.armed = true;
            queue.touched = queue.behindPushes > 0;
            attempts.arm(queue, type -> armed(queue, type));
        } else if (queue.isOutrun() && !queue.contesting) {
            upstreams.homeLoop().execute(() -> contest(queue));
        }
    }

    private synchronized void armed(WaitQueue queue, Optional<String> learned) {
        queue.arming = false;
        if (learned.isEmpty()) {
            // An attempt on a failing link could cost a worker its connection. The poll or the reconnect arms it again.
            advance(queue);
            return;
        }
        String type = learned.get();
        queue.seenType = type;
        queue.glimpsed = !queue.glimpsed && queue.behindPushes > 0 && type.equals(queue.type);
        if (queue.glimpsed) {
            disarm(queue);
            return;
        }
        // A group's readers are told when their stream has gone, so they try whatever the type.
        queue.promising |= type.isEmpty() || type.equals(queue.type) || queue.isGroup();
        // Only an attempt tells a worker that its server has become a replica.
        queue.promising |= upstreams.server().isReplica();
        advance(queue);
    }

    private void claim(Waiter waiter) {
        waiter.attempting = true;
        waiter.queues.forEach(queue -> queue.idle.remove(waiter));
    }

    /** An attempt in a given lane follows a push, and is not part of the queue's rounds. */
    private void attempt(WaitQueue queue, Waiter waiter, @Nullable Lane lane) {
        claim(waiter);
        String seenType = queue.seenType;
        List<String> tried =
                waiter.command.triedWhenReady(queue.key, upstreams.server().version());
        attempts.send(
                waiter,
                queue.key,
                waiter.command.twin(tried),
                lane,
                reply -> attempted(queue, waiter, tried, lane == null, seenType, reply));
    }

    private synchronized void attempted(
            WaitQueue queue, Waiter waiter, List<String> tried, boolean inRound, String seenType, Reply reply) {
        byte[] shaped = reply.isError() ? null : waiter.command.shape(tried, reply);
        Reply failure = reply.isError()
                ? WaitErrors.endingWait(upstreams, waiter.command, queue, tried, seenType, reply)
                : null;

        if (shaped != null) {
            served(queue, waiter, tried, shaped);
        } else if (failure != null) {
            fail(waiter, failure);
        } else {
            rest(waiter);
        }
        if (inRound) {
            queue.missed |= shaped == null && failure == null;
            if (--queue.attempts == 0) {
                queue.endRound();
            }
        } else {
            queue.behindPushes--;
        }
        advance(queue);
    }

    private void served(WaitQueue queue, Waiter waiter, List<String> tried, byte[] shaped) {
        Waiter earlier = queue.idle.isEmpty() ? waiter : queue.idle.first();
        if (earlier.order < waiter.order && earlier.canTakeFor(waiter, tried)) {
            serve(earlier, shaped);
            rest(waiter);
        } else {
            serve(waiter, shaped);
        }
    }

    private void serve(Waiter waiter, byte[] shaped) {
        String destination = waiter.command.destination();
        if (destination != null && waiter.parked) {
            List<Countdown> settling = waiter.queues.get(0).settling.stream()
                    .map(WaitQueue.Settling::countdown)
                    .toList();
            claim(waiter);
            queues.on(destination).forEach(next -> settle(next, settling));
        }
        String key = waiter.command.source(Reply.of(shaped));
        queues.countServed(waiter.session.db(), key);
        queues.on(key).forEach(queue -> queue.touched = true);
        remove(waiter);
        waiter.loop.execute(() -> {
            if (!waiter.owner.answer(shaped)) {
                giveBack(waiter, key, shaped);
            }
        });
    }

    private synchronized void giveBack(Waiter gone, String key, byte[] shaped) {
        WaitQueue queue = queues.find(gone, key);
        byte[] undo = gone.command.undo(Reply.of(shaped));
        if (queue != null
                && !queue.idle.isEmpty()
                && !queue.isStream()
                && queue.idle.first().canTakeFor(gone, List.of(key))) {
            serve(queue.idle.first(), shaped);
        } else if (undo != null) {
            attempts.undo(gone, key, undo, () -> giveBack(gone, key, shaped));
        }
    }

    /** Takes the waiter back among the idle, its attempt having found nothing. */
    private void rest(Waiter waiter) {
        waiter.attempting = false;
        waiter.interrupt = null;
        if (waiter.verdict != null) {
            finish(waiter, waiter.verdict);
        } else {
            waiter.queues.forEach(queue -> queue.idle.add(waiter));
            waiter.queues.forEach(this::advance);
        }
    }

    private void fail(Waiter waiter, Reply error) {
        if (error.isLost()) {
            remove(waiter);
            waiter.loop.execute(waiter.owner::lost);
        } else {
            finish(waiter, waiter.verdict != null && error.isPassingError() ? waiter.verdict : error.bytes());
        }
    }

    private void finish(Waiter waiter, byte[] reply) {
        remove(waiter);
        waiter.loop.execute(() -> waiter.owner.answer(reply));
    }

    private void remove(Waiter waiter) {
        waiter.finished = true;
        if (waiter.parked) {
            parked.decrementAndGet();
            queues.leave(waiter);
        }
    }

    private synchronized void contest(WaitQueue queue) {
        if (queue.contesting || queue.idle.isEmpty() || !attempts.mayContest(queue)) {
            return;
        }
        Waiter waiter = queue.idle.first();
        queue.contesting = true;
        claim(waiter);
        waiter.interrupt = attempts.contest(waiter, reply -> contested(queue, waiter, reply));
    }

    private synchronized void contested(WaitQueue queue, Waiter waiter, Reply reply) {
        queue.contesting = false;
        queue.losses = reply.isError() ? 0 : queue.losses - (reply.isNull() ? 0 : 1);
        if (reply.isLost()) {
            fail(waiter, reply);
        } else if (reply.isError() || reply.isNull()) {
            // An ordinary attempt will tell whether an error concerns the client.
            waiter.queues.forEach(each -> each.promising = true);
            rest(waiter);
        } else {
            serve(waiter, reply.bytes());
        }
        advance(queue);
    }

    public synchronized Map<String, Integer> keyCounts() {
        return queues.keyCounts();
    }

    public synchronized List<Views.Queue> view() {
        return queues.view();
    }
}
