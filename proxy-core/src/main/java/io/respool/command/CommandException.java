package io.respool.command;

import io.respool.resp.Resp;

/** A command that the proxy answers with an error, which is the message. */
public final class CommandException extends RuntimeException {
    public CommandException(String error) {
        super(error, null, false, false);
    }

    public static CommandException syntax() {
        return new CommandException("ERR syntax error");
    }

    /** An error that is the proxy's own. */
    public static CommandException own(String text) {
        return new CommandException(Resp.OWN_ERROR + text);
    }

    /** Reads an integer argument, or throws that error. */
    public static long integer(String text, String error) {
        Long value = Resp.integerOrNull(text);
        if (value == null) {
            throw new CommandException(error);
        }
        return value;
    }

    public static long integer(String text) {
        return integer(text, "ERR value is not an integer or out of range");
    }

    public byte[] reply() {
        return Resp.error(String.valueOf(getMessage()));
    }
}
