package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.memory.Account;
import io.respool.resp.ProtocolException;
import io.respool.resp.Reply;
import java.util.Arrays;
import java.util.List;

/**
 * Holds the replies to a run back until it is known whether they may stream: they may if each but the last is a status,
 * and the last is no error. Otherwise it gathers them whole, at the client's charge. It can be used again.
 */
final class RedirectBuffer {
    private static final byte[] NOTHING = {};
    private static final int LARGEST_BYTES = 1 << 30;

    /** What is gathered is copied again as it is merged. */
    static final int COPIES = 2;

    private enum State {
        DECIDING,
        STREAMING,
        GATHERING,
        /** The ledger had no room, and the rest is skipped. */
        REFUSED
    }

    private State state = State.STREAMING;
    private byte[] held = NOTHING;
    private int length;
    private int statusesLeft;
    private int hiddenLeft;
    private int hiddenBytes;
    private boolean insideLine;

    /** Lets everything through. */
    void open() {
        state = State.STREAMING;
    }

    /** Lets nothing through. */
    void gather() {
        state = State.GATHERING;
    }

    /** Expects that many statuses before the last reply, of which the first so many are not for the client. */
    void decide(int statuses, int hidden) {
        state = State.DECIDING;
        statusesLeft = statuses;
        hiddenLeft = hidden;
        hiddenBytes = 0;
        insideLine = false;
    }

    boolean isStreaming() {
        return state == State.STREAMING;
    }

    boolean isRefused() {
        return state == State.REFUSED;
    }

    /** Takes what it must hold of that stretch, and returns the index from which the rest streams. */
    int take(ByteBuf in, int from, int end, Account account) {
        int at = from;
        while (state == State.DECIDING && at < end) {
            if (!insideLine && (statusesLeft == 0 || in.getByte(at) != '+')) {
                state = statusesLeft == 0 && in.getByte(at) != '-' ? State.STREAMING : State.GATHERING;
                break;
            }
            int lineFeed = in.indexOf(at, end, (byte) '\n');
            insideLine = lineFeed < 0;
            int after = insideLine ? end : lineFeed + 1;
            hold(in, at, after - at, account);
            hiddenBytes = hiddenLeft > 0 ? length : hiddenBytes;
            statusesLeft -= insideLine ? 0 : 1;
            hiddenLeft -= insideLine ? 0 : 1;
            at = after;
        }
        if (state == State.GATHERING) {
            hold(in, at, end - at, account);
        }
        return state == State.STREAMING ? at : end;
    }

    private void hold(ByteBuf in, int index, int more, Account account) {
        long needed = (long) length + more;
        if (needed > held.length) {
            int capacity = (int) Math.min(LARGEST_BYTES, Math.max(needed, held.length * 3L / 2));
            long growth = (long) COPIES * (capacity - held.length);
            if (!account.charge(growth) || capacity < needed) {
                account.release(growth);
                clear(account);
                state = State.REFUSED;
                return;
            }
            held = Arrays.copyOf(held, capacity);
        }
        in.getBytes(index, held, length, more);
        length += more;
    }

    boolean isEmpty() {
        return length == 0;
    }

    /** The statuses that were held and are for the client, once the last reply streams. */
    ByteBuf shownStatuses() {
        return Unpooled.wrappedBuffer(held, hiddenBytes, length - hiddenBytes);
    }

    /** What it has gathered, as that many replies; none if a script has split its reply so that they cannot be told apart. */
    List<Reply> replies(int count) {
        try {
            List<Reply> frames = count == 1
                    ? List.of(Reply.of(length == held.length ? held : Arrays.copyOf(held, length)))
                    : Reply.split(held, 0, length);
            return frames.size() == count ? frames : List.of();
        } catch (ProtocolException e) {
            return List.of();
        }
    }

    void clear(Account account) {
        account.release((long) COPIES * held.length);
        held = NOTHING;
        length = 0;
    }
}
