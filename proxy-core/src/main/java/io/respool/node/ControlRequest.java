package io.respool.node;

import io.respool.link.Credentials;
import io.respool.link.Relay;
import io.respool.link.Session;
import io.respool.resp.Reply;
import java.util.Collections;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Commands for an {@link OwnConnection}. Its callback runs once, with one reply for each. */
final class ControlRequest {
    /** Who runs them; null for the proxy. */
    final @Nullable Credentials user;

    final List<byte[]> first;

    /** Sent only if all the first commands succeed, with nothing in between. */
    final List<byte[]> guarded;

    long arrivalNanos;

    /** For a pop, the session that the link is to be in and stay in; otherwise null. */
    @Nullable
    Session session;

    /** For a pop, what takes its reply if that is large. */
    @Nullable
    Relay relay;

    private final BooleanSupplier cutOff;
    private final Consumer<List<Reply>> callback;
    private boolean done;

    ControlRequest(
            @Nullable Credentials user,
            List<byte[]> first,
            List<byte[]> guarded,
            BooleanSupplier cutOff,
            Consumer<List<Reply>> callback) {
        this.user = user;
        this.first = first;
        this.guarded = guarded;
        this.cutOff = cutOff;
        this.callback = callback;
    }

    /** Whether nothing more of it may be written. */
    boolean isUnwanted() {
        return done || cutOff.getAsBoolean();
    }

    void finish(List<Reply> replies) {
        if (!done) {
            done = true;
            callback.accept(replies);
        }
    }

    void fail(Reply error) {
        finish(Collections.nCopies(first.size() + guarded.size(), error));
    }
}
