package io.respool.net;

import io.netty.handler.codec.DecoderException;
import io.netty.handler.ssl.NotSslRecordException;
import java.util.LinkedHashSet;
import java.util.Set;

/** Puts a network failure into one line. */
public final class Failures {
    private Failures() {}

    public static String describe(Throwable failure) {
        Set<String> parts = new LinkedHashSet<>();
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof NotSslRecordException) {
                // Its own message is a dump of the bytes, which may hold a password.
                return "the other side sent plain text where TLS is expected";
            }
            String message = cause.getMessage() == null ? cause.getClass().getSimpleName() : cause.getMessage();
            boolean wrapper = cause instanceof DecoderException && cause.getCause() != null;
            if (!wrapper && parts.stream().noneMatch(part -> part.contains(message))) {
                parts.add(message);
            }
        }
        return String.join(": ", parts).replaceAll("\\p{Cntrl}+", " ").replaceAll("\\w+\\(\\.\\.\\) failed[^:]*: ", "");
    }
}
