package io.respool.tracking;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Caller;
import io.respool.feature.Statement;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.route.Slots;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/**
 * Holds a caching client's consecutive reads, so that their keys are armed together before they are sent. No change after
 * a read can then go unreported. If arming fails, or a key has changed again by the time its read is sent, an
 * invalidation follows the reply at once. Confined to its client's loop.
 */
final class TrackedReads {
    private static final int READS_ARMED_AT_ONCE = 256;
    private static final int BYTES_ARMED_AT_ONCE = 64 * 1024;

    private final Caller client;
    private final Tracking tracking;
    private List<Statement> reads = List.of();
    private long heldBytes;

    TrackedReads(Caller client, Tracking tracking) {
        this.client = client;
        this.tracking = tracking;
    }

    /** Whether the command can join the reads that wait to be armed. */
    boolean gathers(Command command) {
        return !reads.isEmpty()
                && reads.size() < READS_ARMED_AT_ONCE
                && heldBytes < BYTES_ARMED_AT_ONCE
                && !command.has(Command.SPECIAL | Command.SCRIPT)
                && tracking.mode().tracks(command)
                && !client.state().isListening();
    }

    /** Takes over the sending of a read that is tracked, and says whether it is one. */
    boolean holds(Command command, Request request) {
        if (!tracking.mode().tracks(command)) {
            return false;
        }
        if (command.has(Command.SCRIPT) && tracking.deployment.router().slot(command, request) != Slots.SEVERAL) {
            new TrackedScript(tracking, new Statement(command, request)).send();
            return true;
        }
        reads = reads.isEmpty() ? new ArrayList<>() : reads;
        reads.add(new Statement(command, request));
        heldBytes += request.bytes().length;
        if (client.state().muted) {
            send();
        }
        return true;
    }

    /** Arms and sends the reads that were held, and says whether there were any. */
    boolean send() {
        List<Statement> held = reads;
        if (held.isEmpty()) {
            return false;
        }
        reads = List.of();
        // The requests, their keys, and the commands that arm them.
        long bytes = 3 * heldBytes;
        heldBytes = 0;
        client.account().charge(bytes);
        // Arming deletes expired keys. On Redis their invalidations would follow the reply, so pushes wait.
        Runnable release = client.replies().holdPushes();
        tracking.arm(
                held.stream()
                        .flatMap(read -> Keys.of(read.command(), read.request()).stream())
                        .toList(),
                () -> {});
        for (Statement read : held) {
            List<String> keys = Keys.of(read.command(), read.request());
            Function<Reply, byte[]> noting = !tracking.deployment.router().redirects()
                    ? null
                    : reply -> {
                        tracking.answered(keys);
                        return reply.bytes();
                    };
            client.sequence()
                    .then(() -> client.sending().send(read.command(), read.request(), noting, () -> {
                        tracking.remember(keys);
                        tracking.deployment.features().sent(client, read.command(), read.request());
                    }));
        }
        client.sequence().then(release);
        client.sequence().then(() -> client.account().release(bytes));
        return true;
    }
}
