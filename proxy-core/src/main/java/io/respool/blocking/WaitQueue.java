package io.respool.blocking;

import io.respool.net.Countdown;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** The waiters that want the same data from one key. Guarded by the lock of {@link Parking}. */
final class WaitQueue {
    private static final int LARGEST_BURST = 1024;

    /** After so many losses to a client that blocks on Redis itself, the first waiter really blocks too. */
    private static final int CONTEST_AT_LOSSES = 2;

    /** Someone who waits for this queue to have been served. */
    record Settling(Countdown countdown, Runnable done) {}

    final int db;
    final String key;
    final String rivalry;

    /** What TYPE says of a key that can serve them. */
    final String type;

    /** Those for whom no attempt is in flight, the longest waiting first. */
    final TreeSet<Waiter> idle = new TreeSet<>(Comparator.comparingLong(waiter -> waiter.order));

    final List<Settling> settling = new ArrayList<>(0);

    /** Queues that share waiters with this one, and wait for its rounds to end. */
    final Set<WaitQueue> followers = new LinkedHashSet<>(0);

    /** How many wait, idle or not. */
    int members;

    /** Whether Redis will report the key's next change, or else it has been polled lately. */
    boolean armed;

    boolean arming;

    /** Whether the key may hold data that has not been tried for. */
    boolean promising;

    /** What TYPE said of the key, until it was next reported changed. */
    String seenType = "";

    /** The attempts of the current round that are in flight, and whether one of them has found nothing. */
    int attempts;

    boolean missed;

    /** The attempts in flight that follow a push in its lane. They never overlap a round, which would serve waiters out of turn. */
    int behindPushes;

    /** Whether data was seen while such attempts were in flight, which they may have been about to take. */
    boolean glimpsed;

    /** How many the next round tries for. It doubles while all succeed. */
    int burst = 1;

    /** Whether the proxy itself may have changed the key since it was armed, which explains an invalidation. */
    boolean touched;

    /** Whether this round follows a change that the proxy did not make. */
    boolean signalled;

    /** Grows each time that data came and went before the proxy could take it. */
    int losses;

    boolean contesting;
    long polledNanos = System.nanoTime();

    WaitQueue(int db, String key, String rivalry, String type) {
        this.db = db;
        this.key = key;
        this.rivalry = rivalry;
        this.type = type;
    }

    boolean isGroup() {
        return rivalry.startsWith("group ");
    }

    boolean isStream() {
        return type.equals("stream");
    }

    boolean wantsRound() {
        return promising && !idle.isEmpty();
    }

    boolean isOutrun() {
        return losses >= CONTEST_AT_LOSSES;
    }

    /** Draws the conclusions from a round whose attempts have all been answered. */
    void endRound() {
        if (signalled) {
            boolean lost = missed && !touched && !rivalry.startsWith("after");
            losses = Math.max(0, Math.min(losses + (lost ? 1 : -1), 2 * CONTEST_AT_LOSSES));
        }
        signalled = false;
        promising |= !missed;
        burst = missed || idle.isEmpty() ? 1 : Math.min(2 * burst, LARGEST_BURST);
    }

    List<WaitQueue> takeFollowers() {
        List<WaitQueue> taken = List.copyOf(followers);
        followers.clear();
        return taken;
    }

    void releaseSettling() {
        if (!settling.isEmpty()) {
            List<Settling> released = List.copyOf(settling);
            settling.clear();
            released.forEach(waiting -> waiting.done().run());
        }
    }
}
