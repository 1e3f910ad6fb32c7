package io.respool.feature;

import io.respool.command.Command;
import io.respool.resp.Request;

/** The half of a feature that belongs to one client. It is made on first use, and ended by RESET or a close. Confined to its client's loop. */
public interface ClientPart {
    /** Whether it has to see every command just now, which keeps them off the plain path. */
    default boolean seesEveryCommand() {
        return false;
    }

    /** Whether this command can be served while the answers that it has put off still wait. */
    default boolean joinsDeferred(Command command, Request request) {
        return false;
    }

    /** Gives the answers that it put off while more input was at hand, and says whether there were any. */
    default boolean answerDeferred() {
        return false;
    }

    /** Takes a command before its arguments and rights are checked, and says whether it did. */
    default boolean takesUnchecked(Command command, Request request) {
        return false;
    }

    /** Takes a command that has passed the checks, in place of its handler, and says whether it did. */
    default boolean takesChecked(Command command, Request request) {
        return false;
    }

    /** Takes over the forwarding of a command, and says whether it did. */
    default boolean takesForwarded(Command command, Request request) {
        return false;
    }

    /** Notes that a command was turned away. */
    default void rejected(Command command) {}

    default void executed(Command command) {}

    /** The rights of the client's user may have changed. */
    default void rightsChanged() {}

    /**
     * Ends a wait for data, since the client is about to be closed.
     *
     * @param gone whether the client has gone, so that it must not be given anything more
     */
    default void stopWaiting(boolean gone) {}

    /** The client has closed its end just now. What it sent before may still be served. */
    default void left() {}

    /** Whether it keeps back a write of the client's for a write pause. As on Redis, that is dropped if the client leaves. */
    default boolean holdsPausedWrite() {
        return false;
    }

    /** Its letters among the flags of CLIENT LIST. */
    default String flags() {
        return "";
    }

    /** Lets go of all that it holds, and runs the task, on any thread, once nothing more will be sent to the client. */
    default void end(Runnable done) {
        done.run();
    }
}
