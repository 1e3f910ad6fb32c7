package io.respool.resp;

/** Bytes that are not RESP. For a request, the message is Redis's own wording. */
public final class ProtocolException extends RuntimeException {
    public ProtocolException(String message) {
        super(message, null, false, false);
    }
}
