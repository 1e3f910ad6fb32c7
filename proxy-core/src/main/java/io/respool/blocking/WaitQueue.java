package io.respool.blocking;

import io.respool.lane.Lane;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The waiters that want the same data from one key, in the order of their coming. It decides when Redis is asked, and
 * for whom, and leaves the asking to its {@link Driver}.
 *
 * <p>It goes round one cycle. It <i>arms</i> the key, so that Redis reports the next change. When the key may hold data,
 * it starts a <i>round</i>: one attempt for the first waiter, and twice as many each time that all succeed. When one
 * finds nothing, it arms the key again. If the key cannot be armed, or if it has {@link Rivals}, its first waiters block
 * on Redis itself.
 *
 * <p>Thread-safe, with a lock of its own. It never calls another queue while it holds that lock.
 */
final class WaitQueue {
    /** Sends commands for queues. It is called under the queue's lock, and never answers within the call. */
    interface Driver {
        /** Tries the key for each of these claimed waiters, in order, and reports each to {@link #attempted}. */
        void attempt(WaitQueue queue, List<Waiter> waiters, @Nullable Lane lane);

        /** Arms the key, and reports to {@link #armed}. */
        void arm(WaitQueue queue);

        /** Calls {@link #claimToBlock} if a connection becomes free for a real block. */
        void requestBlock(WaitQueue queue);
    }

    /** Where queues are kept while they are open. */
    interface Registry {
        /** Whether a queue that has no waiter may stay for a while, in case one comes back. */
        boolean mayLinger(WaitQueue queue);

        void remove(WaitQueue queue);
    }

    enum State {
        /** No attempt is in flight. */
        WAITING,
        /** Attempts are in flight, each right behind a push. A round beside them would serve waiters out of turn. */
        FOLLOWING,
        /** A round is in flight. */
        SERVING,
        CLOSED
    }

    private enum Arming {
        DUE,
        ASKED,
        /** If it was refused, the key is polled, and arming is tried again each second. */
        ANSWERED
    }

    /** How an attempt ended. */
    enum Result {
        SERVED,
        /** The waiter was given an error. Another may do better. */
        FAILED,
        EMPTY,
        WRONG_TYPE
    }

    private static final int LARGEST_ROUND = 1024;

    /** Smaller rounds keep to one session, and so to one link, on which Redis answers in order. */
    private static final int LARGEST_ORDERED_ROUND = 8;

    private static final long SECOND = TimeUnit.SECONDS.toNanos(1);

    private static final long LINGER_NANOS = 10 * SECOND;

    final int db;
    final String key;
    final String queueId;

    /** What TYPE says of a key that can serve its waiters. */
    final String type;

    final boolean consumes;
    final boolean ripens;

    /** Entries that its group read for a client that had gone, for the next waiter to claim. */
    final Deque<Leftovers.Entry> stranded = new ConcurrentLinkedDeque<>();

    /** When the {@link Poller} last looked at the key, and whether it still waits for the answer. */
    volatile long polledNanos;

    volatile boolean polling;

    /** For a group's stream, the last entry that a {@link KeyPoll} has seen. */
    volatile String seenId = "0-0";

    /** When the poller last asked for an attempt, and whether that still waits for its turn. Confined to the home loop. */
    long attemptedNanos;

    boolean awaitsAttempt;

    /** When it was opened or last served a waiter. A key that is not armed is polled more often soon after. */
    volatile long activeNanos;

    private final Driver driver;
    private final Registry registry;
    private final Loop loop;
    private final WaitLine line = new WaitLine();
    private final Pushers pushers = new Pushers();

    /** The waiters that block on Redis itself. */
    private final List<Waiter> blocking = new ArrayList<>(0);

    private final Rivals rivals;

    /** Queues that share a waiter with this one, and start no round until its rounds are over. */
    private final Set<WaitQueue> deferring = ConcurrentHashMap.newKeySet(0);

    private volatile State state = State.WAITING;
    private volatile int size;
    private Arming arming = Arming.DUE;

    /** Whether the last try to arm the key failed. */
    private boolean refused;

    /** Whether the key may hold data that no attempt has looked for. */
    private boolean mayHoldData;

    private boolean wrongType;
    private int attempts;
    private int roundSize = 1;
    private boolean roundMissed;
    private long noBlockUntilNanos;
    private long usedNanos;
    private long tendedNanos;

    /** A queue for the likes of that waiter, which has not joined it yet. */
    WaitQueue(Waiter like, String key, Driver driver, Registry registry) {
        this.key = key;
        this.driver = driver;
        this.registry = registry;
        loop = like.loop;
        db = like.session.db();
        queueId = like.command.queueId(key);
        type = like.command.type();
        consumes = like.command.consumes();
        ripens = like.command.ripens();
        rivals = new Rivals(like.sinceNanos);
        polledNanos = attemptedNanos = activeNanos = noBlockUntilNanos = usedNanos = tendedNanos = like.sinceNanos;
    }

    private void moveTo(State next, String reason) {
        assert state != State.CLOSED && (state == next || state == State.WAITING || next == State.WAITING)
                : state + " cannot become " + next + " because " + reason;
        state = next;
    }

    int size() {
        return size;
    }

    boolean isStream() {
        return type.equals("stream");
    }

    boolean isGroup() {
        return isStream() && consumes;
    }

    /** Counts a waiter in, which gets its place in the line once it is {@link #idle}. Returns false if the queue has closed. */
    synchronized boolean join(Waiter waiter) {
        if (state != State.CLOSED) {
            size++;
            waiter.places.add(line.new Place(this, waiter));
        }
        return state != State.CLOSED;
    }

    synchronized void leave(WaitLine.Place place) {
        line.remove(place);
        size--;
        usedNanos = loop.nanos();
        advance();
    }

    /** Whether a newcomer can skip its first attempt, since others wait for this key and it is known to be empty. */
    synchronized boolean isKnownEmpty() {
        return !isStream()
                && !mayHoldData
                && !wrongType
                && state != State.SERVING
                // A real block shows nothing, since it goes on when its key gets a value of another type.
                && !refused
                && line.firstIdle() != null;
    }

    /** One of its waiters has become idle. It keeps its place if it has one. */
    synchronized void idle(WaitLine.Place place) {
        line.add(place);
        advance();
    }

    private synchronized void review() {
        advance();
    }

    /** The key may hold data. */
    synchronized void wake() {
        mayHoldData = true;
        advance();
    }

    /** Serves the waiters that can be, as a part of that countdown. */
    synchronized void settle(Countdown countdown) {
        if (size > 0) {
            pushers.hold(countdown);
            wake();
        }
    }

    /** Adds a part to the countdown of each client that waits for this queue. The caller has to end those parts. */
    synchronized List<Countdown> holdPushers() {
        return pushers.holdAgain();
    }

    /** Redis has reported a change of the key, which is no longer armed. */
    synchronized void changed() {
        if (arming != Arming.ASKED) {
            boolean waited = line.firstIdle() != null;
            if (consumes && (waited || attempts + blocking.size() > 0)) {
                rivals.sawChange(!blocking.isEmpty());
            }
            // The proxy's own pop is a change too. Arming again is then the cheaper way to learn whether anything is
            // left.
            mayHoldData |= waited && !rivals.wonSinceArmed() && attempts == 0 && blocking.isEmpty();
            disarm();
        }
    }

    /** Redis has forgotten the key, or it is on another node now. */
    synchronized void disarm() {
        arming = Arming.DUE;
        advance();
    }

    /** @param found the key's type; null if it could not be armed */
    synchronized void armed(@Nullable String found) {
        long now = loop.nanos();
        refused = found == null;
        arming = Arming.ANSWERED;
        if (found != null) {
            wrongType = !found.equals(type) && !found.equals("none");
            // A group's readers are told when their stream has gone, so they try whatever the type.
            mayHoldData |= found.equals(type) || isGroup();
            polledNanos = now;
        }
        rivals.judge(now);
        advance();
    }

    /** One of its waiters has got data from the key. */
    synchronized void won() {
        rivals.sawWin();
        activeNanos = loop.nanos();
    }

    /**
     * Puts attempts right behind a push of that many elements. Returns false if that does not serve every waiter that the
     * push can, so that its client has to {@link #settle}.
     */
    synchronized boolean follow(@Nullable Lane lane, int elements, Predicate<Waiter> mayFollow) {
        if (state == State.SERVING || state == State.CLOSED || (mayHoldData && line.firstIdle() != null)) {
            return state == State.CLOSED;
        }
        int most = consumes ? elements : LARGEST_ROUND + 1;
        List<Waiter> claimed = line.claim(Math.min(most, LARGEST_ROUND), mayFollow);
        if (!claimed.isEmpty()) {
            moveTo(State.FOLLOWING, "a push came through the proxy");
            attempts += claimed.size();
            driver.attempt(this, claimed, lane);
        }
        return claimed.size() == most || (line.firstIdle() == null && !line.expectsNewcomer());
    }

    /** An attempt has ended, and its waiter has been told. */
    synchronized void attempted(Result result) {
        wrongType = result == Result.WRONG_TYPE;
        if (result == Result.SERVED) {
            won();
        }
        roundMissed |= result == Result.EMPTY || wrongType;
        mayHoldData |= result == Result.FAILED;
        if (--attempts > 0) {
            return;
        }
        if (state == State.SERVING) {
            mayHoldData |= !roundMissed;
            roundSize = roundMissed ? 1 : Math.min(2 * roundSize, LARGEST_ROUND);
            if (roundMissed) {
                pushers.roundMissed();
            }
            if (mayHoldData && startRound()) {
                return;
            }
            roundSize = 1;
        }
        moveTo(State.WAITING, "its attempts have ended");
        deferring.removeIf(other -> {
            loop.execute(other::review);
            return true;
        });
        advance();
    }

    /** Takes the first idle waiter for data that is at hand; null if there is none, or it does not pass the test. */
    synchronized @Nullable Waiter claimIf(Predicate<Waiter> test) {
        return line.claim(1, test).stream().findFirst().orElse(null);
    }

    synchronized boolean hasRivals() {
        return rivals.exist(loop.nanos());
    }

    synchronized long blockMillis() {
        return rivals.blockMillis();
    }

    /** Whether one more of its waiters should block on Redis itself. */
    synchronized boolean wantsToBlock() {
        int places = hasRivals() ? Rivals.PLACES_IN_LINE : refused && arming == Arming.ANSWERED ? 1 : 0;
        Waiter first = blocking.size() < places && loop.nanos() - noBlockUntilNanos >= 0 ? line.firstIdle() : null;
        return first != null && first.isNarrow();
    }

    /** Takes the first idle waiter for a real block; null if none is wanted any more. */
    synchronized @Nullable Waiter claimToBlock() {
        Waiter first = wantsToBlock() ? line.firstIdle() : null;
        return first != null && first.claim(Waiter.State.BLOCKING) ? first : null;
    }

    /** The waiters whose commands still block on Redis though their clients have gone, and so may take the next element. */
    synchronized List<Waiter> abandonedBlocks() {
        return consumes ? blocking.stream().filter(Waiter::isGone).toList() : List.of();
    }

    synchronized boolean isBlockingOnRedis() {
        return !blocking.isEmpty();
    }

    /** One of its waiters has begun to block on Redis, for this queue or another. */
    synchronized void blockBegan(Waiter waiter) {
        blocking.add(waiter);
        advance();
    }

    /** That block has ended, and its waiter has been told. */
    synchronized void blockEnded(Waiter waiter, Result result) {
        blocking.remove(waiter);
        rivals.blockEnded(result == Result.EMPTY);
        polledNanos = loop.nanos();
        if (result == Result.SERVED) {
            won();
        }
        mayHoldData |= result != Result.EMPTY;
        noBlockUntilNanos = polledNanos + (result == Result.FAILED ? SECOND : 0);
        advance();
    }

    /** Does what is due once a second, and gives the waiter as whom the key may be polled; null if there is no need. */
    synchronized @Nullable Waiter tend(long now) {
        if (now - tendedNanos > SECOND) {
            tendedNanos = now;
            arming = refused && arming == Arming.ANSWERED ? Arming.DUE : arming;
            // Attempts that Redis holds up, as in a write pause, must not hold up a client that may only have read.
            if (now - usedNanos > SECOND) {
                pushers.releaseAll();
            }
            advance();
        }
        return state == State.WAITING && blocking.isEmpty() ? line.firstIdle() : null;
    }

    /** Whether the last try to arm the key did not fail. */
    synchronized boolean isArmable() {
        return !refused;
    }

    synchronized boolean hasWrongType() {
        return wrongType;
    }

    /** Whether the key was last found empty, and Redis says so at once if that changes. */
    synchronized boolean isKeptInformed() {
        return !mayHoldData
                && state == State.WAITING
                && (!blocking.isEmpty() || (arming == Arming.ANSWERED && !refused));
    }

    /** When its longest waiting client came. */
    synchronized long oldestNanos(long now) {
        Waiter first = line.first();
        return first == null ? now : first.sinceNanos;
    }

    private void advance() {
        if (state == State.SERVING || state == State.CLOSED) {
            return;
        }
        Waiter first = line.firstIdle();
        if (mayHoldData && first != null && (state == State.FOLLOWING || defers(first) || startRound())) {
            return;
        }
        if (state == State.WAITING && !(mayHoldData && line.expectsNewcomer())) {
            pushers.releaseAll();
        }
        if (size == 0 && state == State.WAITING) {
            mayHoldData = false;
            if (loop.nanos() - usedNanos > LINGER_NANOS || !registry.mayLinger(this)) {
                moveTo(State.CLOSED, "nobody waits");
                registry.remove(this);
            }
        } else if (first != null) {
            if (arming == Arming.DUE) {
                arming = Arming.ASKED;
                driver.arm(this);
            }
            if (wantsToBlock()) {
                driver.requestBlock(this);
            }
        }
    }

    /** As on Redis, a key that became ready first is served to the end before another key of the same waiter. */
    private boolean defers(Waiter first) {
        for (WaitLine.Place place : first.isNarrow() ? first.places : List.<WaitLine.Place>of()) {
            WaitQueue other = place.queue;
            if (other.state == State.SERVING) {
                other.deferring.add(this);
                if (other.state == State.SERVING) {
                    return true;
                }
            }
        }
        return false;
    }

    /** Returns false if no waiter is idle. */
    private boolean startRound() {
        Waiter first = line.firstIdle();
        List<Waiter> claimed = first == null
                ? List.of()
                : line.claim(
                        roundSize, waiter -> roundSize > LARGEST_ORDERED_ROUND || waiter.session.equals(first.session));
        if (claimed.isEmpty()) {
            return false;
        }
        moveTo(State.SERVING, "the key may hold data");
        mayHoldData = false;
        roundMissed = false;
        attempts = claimed.size();
        pushers.roundBegan();
        usedNanos = loop.nanos();
        driver.attempt(this, claimed, null);
        return true;
    }
}
