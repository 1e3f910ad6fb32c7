package io.respool.feature;

import io.respool.command.Command;
import io.respool.lane.Lane;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Sends commands to Redis in one client's order, unseen by the features. */
public interface Sending {
    /**
     * Sends one command wherever it belongs, and then runs the task.
     *
     * @param edit changes the reply on its way to the client; null to let it stream
     */
    void send(Command command, Request request, @Nullable Function<Reply, byte[]> edit, Runnable sent);

    /** Sends commands to one node together, and then runs the task. */
    void send(Batch batch, Runnable sent);

    /** The lane of the command that was just sent; null if the client's commands may go to different nodes. */
    @Nullable
    Lane lane();

    /** Whether any command was redirected since the client last had nothing in flight. */
    boolean wasRedirected();
}
