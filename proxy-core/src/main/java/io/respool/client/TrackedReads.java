package io.respool.client;

import io.respool.client.Transaction.Queued;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Holds a caching client's consecutive reads, so that their keys are armed together before they are sent. */
final class TrackedReads {
    private static final int READS_ARMED_AT_ONCE = 256;

    private final Client client;
    private List<Queued> reads = List.of();

    TrackedReads(Client client) {
        this.client = client;
    }

    /** Whether the command can join the reads that wait to be armed. */
    boolean gathers(Command command) {
        return !reads.isEmpty()
                && reads.size() < READS_ARMED_AT_ONCE
                && command.kind() == Kind.PLAIN
                && !command.has(Command.SCRIPT)
                && client.tracking.tracks(command)
                && !client.isListening();
    }

    /** Takes over the sending of a read that is tracked, and says whether it is one. */
    boolean holds(Command command, Request request) {
        if (!client.tracking.tracks(command)) {
            return false;
        }
        if (command.has(Command.SCRIPT) && !client.services.upstreams().isCluster()) {
            new TrackedScript(client, command, request).send();
            return true;
        }
        reads = reads.isEmpty() ? new ArrayList<>() : reads;
        reads.add(new Queued(command, request, false));
        if (client.dispatcher.isMuted()) {
            send();
        }
        return true;
    }

    /** Arms and sends the reads that were held, and says whether there were any. */
    boolean send() {
        List<Queued> held = reads;
        if (held.isEmpty()) {
            return false;
        }
        reads = List.of();
        // Arming deletes keys that have expired, which the read itself would have done, with its reply first.
        client.output.holdPushes();
        client.tracking.arm(
                held.stream()
                        .flatMap(read -> Keys.of(read.command(), read.request()).stream())
                        .toList(),
                () -> {});
        for (Queued read : held) {
            List<String> keys = Keys.of(read.command(), read.request());
            Function<Reply, byte[]> noting = !client.services.upstreams().isCluster()
                    ? null
                    : reply -> {
                        client.tracking.answered(keys);
                        return reply.bytes();
                    };
            client.then(() -> client.forwarder.forward(read.command(), read.request(), noting, () -> {
                client.tracking.remember(keys);
                Effects.follow(client, read.command(), read.request());
            }));
        }
        client.then(client.output::releasePushes);
        return true;
    }
}
