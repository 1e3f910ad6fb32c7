package io.respool.activity;

import io.netty.buffer.ByteBuf;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Statement;
import io.respool.resp.Printable;
import io.respool.resp.Request;
import io.respool.resp.Window;
import io.respool.route.Slots;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What is remembered of a request while it is in flight, in case it turns out slow or gets a large reply. A request is
 * one command, or several that a client pipelined; it is named after the costliest, and keeps that one's first key. A
 * trace can be used again, and then allocates nothing. Confined to its loop.
 */
public final class Trace {
    /** The {@link Command#cost} of a command that may run for any time. */
    static final int UNBOUNDED = 2;

    private static final int LONGEST_KEY = 512;
    private static final byte[] NO_BYTES = {};

    int commands;
    long requestBytes;
    long arrivalNanos;

    private @Nullable Command command;
    private int cost = -1;
    private byte[] key = NO_BYTES;
    private int keyLength;

    public void clear() {
        cost = -1;
    }

    /** Whether that command is costlier than all before it, so that the request should be named after it. */
    public boolean isOutrankedBy(Command next) {
        return next.cost() > cost;
    }

    /** Whether that command's first key can be found only in its whole {@link Request}. */
    public static boolean needsRequest(Command command) {
        return command.firstKey() != 1 && command.takesKeys();
    }

    /** Names it after a command whose first argument is at that place in the buffer, and is kept if it is a key. */
    public void nameAfter(Command costliest, Window window, ByteBuf in, int argumentIndex, int length) {
        makeRoom(costliest, costliest.firstKey() == 1 ? length : 0);
        window.copy(in, argumentIndex, key, keyLength);
    }

    public void nameAfter(Command named, Request request) {
        Command costliest = named.resolve(request);
        int[] keys = Keys.positions(costliest, request);
        makeRoom(costliest, keys.length == 0 ? 0 : request.length(keys[0]));
        if (keys.length > 0) {
            System.arraycopy(request.bytes(), request.offset(keys[0]), key, 0, keyLength);
        }
    }

    /** Names it after a command that runs others, as EXEC does. The costliest of those gives it its cost and its key. */
    public void nameAfter(Statement outer, List<Statement> inner) {
        Statement costliest = inner.isEmpty() ? outer : inner.get(0);
        for (Statement other : inner) {
            costliest = other.command().cost() > costliest.command().cost() ? other : costliest;
        }
        nameAfter(costliest.command(), costliest.request());
        command = inner.isEmpty() ? command : outer.command();
    }

    private void makeRoom(Command costliest, int length) {
        command = costliest;
        cost = costliest.cost();
        keyLength = Math.min(length, LONGEST_KEY);
        if (keyLength > key.length) {
            key = new byte[Math.max(32, 2 * Integer.highestOneBit(keyLength - 1))];
        }
    }

    int cost() {
        return cost;
    }

    public Command command() {
        return Objects.requireNonNull(command);
    }

    /** The hash slot of its key. */
    int slot() {
        return keyLength == 0 ? Slots.NONE : Slots.of(key, 0, keyLength);
    }

    String key() {
        return Printable.of(Arrays.copyOf(key, keyLength));
    }
}
