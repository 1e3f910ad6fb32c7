package io.respool.pubsub;

import io.respool.net.Loop;
import io.respool.net.PendingTask;
import java.util.ArrayDeque;

/** Spreads work on many topics over the turns of the home loop, so that other clients are served in between. Confined to that loop. */
final class Slicer {
    /** The most topics in one piece of work, and in one command to Redis. */
    static final int TOPICS = 500;

    /** The most bytes of names in one piece, unless one name is longer. */
    static final int BYTES = 64 * 1024;

    private static final int TOPICS_PER_TURN = 2000;

    /** Work on this few topics costs no more than any other command, and does not queue. */
    private static final int FEW = 16;

    private record Piece(int topics, Runnable work) {}

    private final Loop home;
    private final ArrayDeque<Piece> waiting = new ArrayDeque<>();
    private final PendingTask turn;

    Slicer(Loop home) {
        this.home = home;
        // Unlike a task, a timer lets the loop serve its sockets first.
        turn = new PendingTask(task -> home.after(0, task), this::turn);
    }

    void run(int topics, Runnable work) {
        assert home.isCurrent();
        if (topics <= FEW) {
            work.run();
        } else {
            waiting.add(new Piece(topics, work));
            turn.schedule();
        }
    }

    private void turn() {
        try {
            for (int done = 0; done < TOPICS_PER_TURN && !waiting.isEmpty(); ) {
                Piece piece = waiting.remove();
                done += piece.topics();
                piece.work().run();
            }
        } finally {
            if (!waiting.isEmpty()) {
                turn.schedule();
            }
        }
    }
}
