package io.respool.feature;

import io.respool.command.Command;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import java.util.Optional;
import java.util.function.Consumer;

/** The last steps of a command's way, and its refusal, for a feature that has taken a command out of that way. */
public interface Dispatch {
    /** Has the client's right to run that command, in its present database, checked. The callback may run on any loop. */
    void checkRight(Command command, Request request, Consumer<Optional<Reply>> refusal);

    /** Runs the task if its user may run the command, and else rejects the command. */
    void ifPermitted(Command command, Request request, Runnable task);

    /** Serves a command that has passed every check: by its handler, or else by forwarding it. */
    void execute(Command command, Request request);

    /** Forwards a command, with whatever the features do around it. */
    void forward(Command command, Request request);

    /** Answers with an error that, as on Redis, dooms an open transaction. */
    void reject(Command command, byte[] error);

    /**
     * Fails a command that later ones rely on. If Redis could not be asked, the client is closed, or what it has pipelined
     * would run outside its transaction, in the wrong database or as the wrong user.
     */
    void failSetUp(Reply error);

    /** What {@link Features#listenerChanges} was when the client was last read from, or once the other loops had caught up with that read. */
    long listenerChangesAtRead();
}
