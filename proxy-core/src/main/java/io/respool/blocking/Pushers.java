package io.respool.blocking;

import io.respool.net.Countdown;
import java.util.ArrayList;
import java.util.List;

/** The clients whose next command waits until one {@link WaitQueue} has served its waiters. Guarded by the queue's lock. */
final class Pushers {
    private final List<Countdown> held = new ArrayList<>(0);
    private int beforeRound;

    void hold(Countdown pusher) {
        pusher.add();
        held.add(pusher);
    }

    /** Adds a further part to each one's countdown, which the caller has to end. */
    List<Countdown> holdAgain() {
        held.forEach(Countdown::add);
        return List.copyOf(held);
    }

    void roundBegan() {
        beforeRound = held.size();
    }

    /** The round found the key empty, so all that was pushed before it began has been served. */
    void roundMissed() {
        release(held.subList(0, beforeRound));
    }

    void releaseAll() {
        release(held);
    }

    private void release(List<Countdown> pushers) {
        pushers.forEach(Countdown::partDone);
        pushers.clear();
        beforeRound = 0;
    }
}
