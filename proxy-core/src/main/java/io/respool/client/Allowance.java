package io.respool.client;

import io.respool.command.Command;
import io.respool.upstream.Traffic;
import java.util.concurrent.TimeUnit;

/**
 * How much one client may have in flight, so that it cannot crowd others out. The window shrinks when its replies are
 * large, which is what bounds them, since a shared connection must be read at once.
 */
final class Allowance {
    private static final int FIRST_WINDOW = 32;
    private static final int NEAR_WINDOW = 256;
    private static final int FAR_WINDOW = 8192;
    private static final long REQUEST_BYTES = 1 << 20;
    private static final long REPLY_BYTES = 8 << 20;
    private static final long BULK_BYTES = 256 * 1024;
    private static final long BULK_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Client client;
    private int commands;
    private long bytes;
    private int window = FIRST_WINDOW;
    private long bulkUntilNanos;
    private int holds;

    Allowance(Client client) {
        this.client = client;
        bulkUntilNanos = client.loop.now();
    }

    boolean isUnused() {
        return commands == 0;
    }

    boolean hasLargeRequest() {
        return bytes > Input.PAUSE_BYTES;
    }

    /** How many more commands it may send. */
    int room() {
        if (commands < window && bytes < REQUEST_BYTES && (commands == 0 || !client.loop.book.isTight())) {
            return window - commands;
        }
        if (commands >= NEAR_WINDOW) {
            markBulk();
        }
        return 0;
    }

    /** Counts commands against its user's rate, and holds its next one for as long as the user is over that. */
    void pay(int paidCommands) {
        long delay = client.identity.spend(paidCommands);
        if (delay > 0) {
            holds++;
            client.loop.after(delay, () -> {
                holds--;
                client.wake();
            });
        }
    }

    boolean isOverRate() {
        return holds > 0;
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
        if (requestBytes > Input.PAUSE_BYTES) {
            client.loop.atEndOfTurn(() -> client.clients.largeRequests.advance(client.loop));
        }
    }

    /** Enough to keep a distant Redis busy: a command for every two microseconds of the round trip. */
    private int widestWindow() {
        long roundTripNanos =
                client.deployment.router().topology().firstPrimary().roundTripNanos();
        return (int) Math.max(NEAR_WINDOW, Math.min(FAR_WINDOW, roundTripNanos / 2000));
    }

    private void markBulk() {
        bulkUntilNanos = client.loop.now() + BULK_NANOS;
    }

    /** Whether it has lately moved so much that it should keep out of others' way. */
    boolean isBulk() {
        return bulkUntilNanos - client.loop.now() > 0;
    }

    /** The class of traffic for commands with those traits. */
    Traffic traffic(int traits) {

        if (isBulk()) {
            return Traffic.BULK;
        }
        return (traits & Command.FENCED) != 0 ? Traffic.SCRIPTS : Traffic.ORDINARY;
    }
}
