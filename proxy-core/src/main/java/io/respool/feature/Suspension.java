package io.respool.feature;

import io.respool.resp.Reply;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A wait that holds one client's later commands. It has a deadline: unless {@link #withoutDeadline} or {@link #block}
 * changes that, a client that still waits well past the pool's timeout is closed.
 */
public interface Suspension {
    /** Ends it, and runs the step on the client's loop unless the client has closed. Any thread may call this, once. */
    void resume(Runnable step);

    /** For a wait that must outlast the timeout, such as that for a pop which Redis may still answer. */
    Suspension withoutDeadline();

    /**
     * Shows the client as blocked, until it is resumed.
     *
     * @param timeoutMillis counted from the start of the suspension; 0 for none
     * @param interrupt is given the error of CLIENT UNBLOCK, or null for a timeout, and says whether that ends the wait
     */
    void block(long timeoutMillis, Predicate<@Nullable Reply> interrupt);
}
