package io.respool.feature;

import io.respool.command.Command;
import io.respool.resp.Request;

/** A feature that takes some commands off the plain path, as a push to a key that has waiters must be. */
public interface Interceptor extends Feature {
    /** The traits of the forwarded commands that it may have to see just now, whoever sends them. */
    int traitsToSee();

    /** Those of its traits that matter even in a command with no argument in {@link Features#names}. */
    default int traitsToSeeUnnamed() {
        return traitsToSee();
    }

    /** Whether it has to see this command, which has one of those traits. If none does, it takes the plain path. */
    boolean needsToSee(Caller caller, Command command, Request request);
}
