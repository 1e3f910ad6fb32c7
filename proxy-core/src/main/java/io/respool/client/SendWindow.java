package io.respool.client;

import io.respool.command.Command;
import io.respool.lane.Traffic;
import io.respool.net.Loop;
import io.respool.route.Router;
import java.util.concurrent.TimeUnit;

/**
 * How much one client may have in flight, so that it cannot crowd others out. The window shrinks when its replies are
 * large, which is what bounds them, since a shared connection must be read at once.
 */
final class SendWindow {
    private static final int FIRST_WINDOW = 32;
    private static final int NEAR_WINDOW = 256;
    private static final int FAR_WINDOW = 8192;
    private static final long REQUEST_BYTES = 1 << 20;
    private static final long REPLY_BYTES = 8 << 20;
    private static final long BULK_BYTES = 256 * 1024;
    private static final long BULK_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Loop loop;
    private final Router router;
    private int commands;
    private long bytes;
    private int window = FIRST_WINDOW;
    private long bulkUntilNanos;

    SendWindow(Loop loop, Router router) {
        this.loop = loop;
        this.router = router;
        bulkUntilNanos = loop.now();
    }

    boolean isUnused() {
        return commands == 0;
    }

    boolean hasLargeRequest() {
        return bytes > Input.PAUSE_BYTES;
    }

    /** How many more commands it may send. */
    int room() {
        if (commands < window && bytes < REQUEST_BYTES && (commands == 0 || !loop.subledger.isTight())) {
            return window - commands;
        }
        if (commands >= NEAR_WINDOW) {
            markBulk();
        }
        return 0;
    }

    void sent(int moreCommands, int moreBytes) {
        commands += moreCommands;
        bytes += moreBytes;

        if (moreBytes > BULK_BYTES) {
            markBulk();
        }
    }

    void answered(int answeredCommands, int requestBytes, long replyBytes) {
        if (replyBytes > BULK_BYTES * answeredCommands) {
            markBulk();
        }
        if (replyBytes * window > REPLY_BYTES * answeredCommands) {
            window = (int) Math.max(1, REPLY_BYTES * answeredCommands / replyBytes);
        } else if (commands >= window) {
            window = Math.min(8 * window, widestWindow());
        }
        commands -= answeredCommands;
        bytes -= requestBytes;
    }

    /** Enough to keep a distant Redis busy: a command for every two microseconds of the round trip. */
    private int widestWindow() {
        long roundTripNanos = router.topology().firstPrimary().roundTripNanos();
        return (int) Math.max(NEAR_WINDOW, Math.min(FAR_WINDOW, roundTripNanos / 2000));
    }

    private void markBulk() {
        bulkUntilNanos = loop.now() + BULK_NANOS;
    }

    /** Whether it has lately moved so much that it should keep out of others' way. */
    boolean isBulk() {
        return bulkUntilNanos - loop.now() > 0;
    }

    /** The class of traffic for commands with those traits. */
    Traffic traffic(int traits) {

        if (isBulk()) {
            return Traffic.BULK;
        }
        return (traits & Command.FENCED) != 0 ? Traffic.SCRIPTS : Traffic.ORDINARY;
    }
}
