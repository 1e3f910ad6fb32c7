package io.respool.upstream;

import io.netty.channel.Channel;
import io.respool.net.Loop;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/**
 * Leaves a link unread while one reply arrives so much faster than its client reads that it would fill the ledger. Redis
 * then keeps the rest, as it would for a direct client. Others may be waiting behind that reply, so it stops the link only
 * while the client keeps reading, and then for a limited time. Confined to its loop.
 */
final class Brake {
    /** It acts once this part of buffer-limit is unread: one in so many. */
    private static final int SHARE = 4;

    /** While the ledger is tight, it acts on the reply to a write from this part on, since many may be behind at once. */
    private static final int TIGHT_SHARE = 64;

    private static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    /** The longest stop for a read, which its client can send again. */
    private static final long READ_STOP_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** The longest stop for a write, whose reply may be the only copy of what it took. */
    private static final long WRITE_STOP_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** One reply may hold others up for as long as this many of its longest stops. */
    private static final int MOST_STOPS = 10;

    private final Loop loop;
    private final Upstreams upstreams;
    private final ReplyMatcher replies;
    private final BooleanSupplier othersAreUnsent;

    /** The number of the exchange that the next three are about. */
    private long exchange = -1;

    private long mostUnread;
    private long othersWaitedNanos;
    private boolean spent;
    private boolean on;
    private long stoppedNanos;
    private long checkedNanos;

    Brake(Loop loop, Upstreams upstreams, ReplyMatcher replies, BooleanSupplier othersAreUnsent) {
        this.loop = loop;
        this.upstreams = upstreams;
        this.replies = replies;
        this.othersAreUnsent = othersAreUnsent;
    }

    void wasRead(Channel channel) {
        Exchange head = replies.head();
        if (head == null || on) {
            return;
        }
        if (exchange != replies.answered()) {
            exchange = replies.answered();
            mostUnread = loop.book.limit() / SHARE;
            othersWaitedNanos = 0;
            spent = false;
        }
        if (head.has(Lane.PAUSABLE) && loop.book.isTight()) {
            // What is unread only stops growing. A slow client could not work it all off within one stop.
            mostUnread = Math.min(mostUnread, Math.max(head.backlog(), loop.book.limit() / TIGHT_SHARE));
        }
        if (!spent && isBehind(head)) {
            on = true;
            stoppedNanos = loop.nanos();
            checkedNanos = stoppedNanos;
            channel.config().setAutoRead(false);
            check(channel);
        }
    }

    private boolean isBehind(Exchange head) {
        for (Exchange taker = head; taker != null; taker = taker.follower) {
            if (taker.backlog() > mostUnread) {
                return true;
            }
        }
        return false;
    }

    private void check(Channel channel) {
        Exchange head = replies.head();
        if (head != null && exchange == replies.answered() && isBehind(head) && !isSpent(head)) {
            loop.after(CHECK_NANOS, () -> check(channel));
        } else {
            on = false;
            channel.config().setAutoRead(true);
        }
    }

    private boolean isSpent(Exchange head) {
        long now = loop.nanos();
        othersWaitedNanos += replies.load() > head.commands || othersAreUnsent.getAsBoolean() ? now - checkedNanos : 0;
        checkedNanos = now;
        // A stop must end well before the link would be taken for dead.
        long longest =
                Math.min(head.has(Lane.PAUSABLE) ? WRITE_STOP_NANOS : READ_STOP_NANOS, upstreams.timeoutNanos() / 2);
        spent = now - stoppedNanos > longest || othersWaitedNanos > MOST_STOPS * longest;
        return spent;
    }
}
