package io.respool.transaction;

import io.respool.command.Command;
import io.respool.feature.Statement;
import io.respool.resp.Request;

/**
 * A command between MULTI and EXEC.
 *
 * @param local whether the proxy serves it, so that Redis never sees it
 */
record Queued(Command command, Request request, boolean local) {
    /** What the objects around a queued command cost, here and in the lists that EXEC makes. */
    private static final int ENTRY_BYTES = 176;

    Statement statement() {
        return new Statement(command, request);
    }

    long cost() {
        return request.bytes().length + ENTRY_BYTES + (long) Long.BYTES * request.size();
    }
}
