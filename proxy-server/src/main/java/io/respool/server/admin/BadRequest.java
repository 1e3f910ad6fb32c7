package io.respool.server.admin;

import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;

/** Ends a request that is at fault, with one line that says why. */
final class BadRequest extends RuntimeException {
    private final HttpResponseStatus status;

    BadRequest(HttpResponseStatus status, String why) {
        super(why, null, false, false);
        this.status = status;
    }

    FullHttpResponse answer() {
        return Answer.text(status, String.valueOf(getMessage()));
    }
}
