package io.respool.link;

import io.netty.channel.Channel;
import io.respool.net.Loop;
import java.util.concurrent.TimeUnit;

/**
 * Leaves a link unread while one reply arrives so much faster than its client reads that it would fill the ledger. Redis
 * then keeps the rest, as it would for a direct client. Nothing more is written to the link, so other clients go to another
 * connection if there is one. What is limited is the time for which any of them waits. Confined to its loop.
 */
final class Brake {
    /** It acts once this part of buffer-limit is unread: one in so many. */
    private static final int PART = 4;

    /** While the ledger is tight, it acts on the reply to a write from this part on, since many may be behind at once. */
    private static final int TIGHT_PART = 64;

    private static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    /** The longest that others wait for a client that reads nothing, or for a read that keeps them all from Redis. */
    private static final long SHORT_WAIT_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** The longest that they wait for a write, whose reply may be the only copy of what it took, or with a way past it open. */
    private static final long LONG_WAIT_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final Link.Owner owner;
    private final Loop loop;
    private final ReplyMatcher replies;

    /** The number of the exchange that the next four are about. */
    private long exchange = -1;

    private long mostUnread;
    private long othersWaitedNanos;
    private boolean used;
    private boolean spent;

    private boolean on;
    private long stoppedNanos;
    private long checkedNanos;
    private long waitedBeforeStopNanos;

    Brake(Loop loop, Link.Owner owner, ReplyMatcher replies) {
        this.owner = owner;
        this.replies = replies;
        this.loop = loop;
    }

    /** Whether the link is being left unread just now, so that its silence says nothing of Redis. */
    boolean isOn() {
        return on;
    }

    /** Whether the link goes at one client's pace. That ends with the reply, or when others have waited too long. */
    boolean setsPace() {
        return used && !spent;
    }

    void wasRead(Channel channel) {
        Exchange head = replies.head();
        if (exchange != replies.answered()) {
            exchange = replies.answered();
            mostUnread = loop.subledger.limit() / PART;
            othersWaitedNanos = 0;
            waitedBeforeStopNanos = 0;
            used = false;
            spent = false;
        }
        if (head == null || on) {
            return;
        }
        if (head.has(Traits.PAUSABLE) && loop.subledger.isTight()) {
            // What is unread only stops growing. A slow client could not work it all off within one stop.
            mostUnread = Math.min(mostUnread, Math.max(head.backlog(), loop.subledger.limit() / TIGHT_PART));
        }
        if (!spent && isBehind(head)) {
            on = true;
            used = true;
            stoppedNanos = loop.nanos();
            checkedNanos = stoppedNanos;
            waitedBeforeStopNanos = othersWaitedNanos;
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
        othersWaitedNanos += holdsOthersUp(head) ? now - checkedNanos : 0;
        checkedNanos = now;
        boolean patient = head.has(Traits.PAUSABLE) || owner.canBeBypassed();
        // Whatever waits behind it is answered before it would time out.
        long longest = owner.timeoutNanos() / 2;
        spent = now - stoppedNanos > longest
                || othersWaitedNanos - waitedBeforeStopNanos > SHORT_WAIT_NANOS
                || othersWaitedNanos > Math.min(longest, patient ? LONG_WAIT_NANOS : SHORT_WAIT_NANOS);
        return spent;
    }

    private boolean holdsOthersUp(Exchange head) {
        Object reader = head.sender();
        return replies.anyMatch(other -> other != head && (reader == null || !reader.equals(other.sender())))
                || owner.hasUnsent();
    }
}
