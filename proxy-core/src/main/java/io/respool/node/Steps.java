package io.respool.node;

import io.respool.net.Countdown;
import io.respool.resp.Reply;
import java.util.List;
import java.util.function.Consumer;

/** The round trips of one piece of work, each of which may begin others. A task runs after the last. */
final class Steps {
    private final Countdown countdown;

    private Steps(Runnable done) {
        countdown = new Countdown(done);
    }

    static void run(Consumer<Steps> work, Runnable done) {
        Steps steps = new Steps(done);
        work.accept(steps);
        steps.countdown.start();
    }

    /** Adds a round trip, and returns the callback for its replies. */
    Consumer<List<Reply>> then(Consumer<List<Reply>> reader) {
        Runnable finished = countdown.add();
        return replies -> {
            try {
                reader.accept(replies);
            } finally {
                finished.run();
            }
        };
    }
}
