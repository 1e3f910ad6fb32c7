package io.respool.blocking;

import io.respool.command.BlockingCommand;
import io.respool.command.BlockingRead;
import io.respool.command.Server;
import io.respool.resp.Reply;
import io.respool.upstream.Upstreams;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the error of an attempt means for a client that is already parked. */
final class WaitErrors {
    private WaitErrors() {}

    /** The error that ends a parked client's wait; null if, as on Redis, it goes on waiting. */
    static @Nullable Reply endingWait(
            Upstreams upstreams,
            BlockingCommand command,
            WaitQueue queue,
            List<String> tried,
            String seenType,
            Reply error) {
        if (error.isLost()) {
            return command.consumes() ? error : null;
        }
        if (error.isError("READONLY") && !upstreams.followsFailover()) {
            return Reply.error(
                    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)");
        }
        if (Attempts.isRefusedForNow(error)) {
            return null;
        }
        if (command instanceof BlockingRead read && read.readsGroup()) {
            if (upstreams.server().version() >= Server.V7_2 || error.isError("NOPERM")) {
                return error;
            }
            return seenType.isEmpty()
                    ? null
                    : Reply.error(
                            seenType.equals("stream")
                                    ? "NOGROUP the consumer group this client was blocked on no longer exists"
                                    : "UNBLOCKED the stream key no longer exists");
        }
        // If the ready key has the right type, it is the destination or another source that is wrong.
        boolean alone = command.destination() == null && tried.size() == 1;
        boolean wrongSource = error.isError("WRONGTYPE") && (alone || !seenType.equals(queue.type));
        return wrongSource ? null : error;
    }
}
