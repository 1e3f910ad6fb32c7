package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.link.HeldReplies;
import io.respool.memory.Account;
import io.respool.resp.Reply;
import java.util.List;
import java.util.function.LongPredicate;

/**
 * Holds the replies to a run back until it is known whether they may stream: they may if each but the last is a status,
 * and the last is no error. Otherwise it gathers them whole, at the client's charge. It can be used again.
 */
final class RedirectBuffer {

    /** What is gathered is copied again as it is merged. */
    static final int COPIES = 2;

    private enum State {
        DECIDING,
        STREAMING,
        GATHERING
    }

    private State state = State.STREAMING;
    private final HeldReplies held = new HeldReplies();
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

    /** Takes what it must hold of that stretch, and returns the index from which the rest streams. */
    int take(ByteBuf in, int from, int end, Account account) {
        int at = from;
        while (state == State.DECIDING && at < end) {
            if (!insideLine && (statusesLeft == 0 || in.getByte(at) != '+')) {
                state = statusesLeft == 0 && in.getByte(at) != '-' && !held.isRefused()
                        ? State.STREAMING
                        : State.GATHERING;
                break;
            }
            int lineFeed = in.indexOf(at, end, (byte) '\n');
            insideLine = lineFeed < 0;
            int after = insideLine ? end : lineFeed + 1;
            held.add(in, at, after - at, payer(account));
            hiddenBytes = hiddenLeft > 0 ? held.length() : hiddenBytes;
            statusesLeft -= insideLine ? 0 : 1;
            hiddenLeft -= insideLine ? 0 : 1;
            at = after;
        }
        if (state == State.GATHERING) {
            held.add(in, at, end - at, payer(account));
        }
        return state == State.STREAMING ? at : end;
    }

    private static LongPredicate payer(Account account) {
        return bytes -> account.charge(COPIES * bytes);
    }

    boolean isEmpty() {
        return held.length() == 0;
    }

    /** The statuses that were held and are for the client, once the last reply streams. */
    ByteBuf shownStatuses() {
        return Unpooled.wrappedBuffer(held.bytes(), hiddenBytes, held.length() - hiddenBytes);
    }

    /** See {@link HeldReplies#split}. */
    List<Reply> replies(int count) {
        return held.split(count);
    }

    void clear(Account account) {
        held.clear(payer(account));
    }
}
