package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.feature.Replies;
import io.respool.net.ByteQueue;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Puts one client's replies in the order of its commands. The first one streams straight through; later ones wait. Pushes
 * go behind whatever is owed, so they neither split a reply nor overtake the read that they invalidate. Confined to its loop.
 */
final class ReplyOrder {
    /** What a waiting reply or push costs beside its bytes. */
    private static final int ENTRY_BYTES = 96;

    /** The bytes whose turn has come. */
    final ByteQueue ready = new ByteQueue(1024);

    private final Consumer<Run> recycler;

    private @Nullable PendingReply first;
    private @Nullable PendingReply last;
    private @Nullable List<byte[]> heldPushes;
    private int holds;
    private long waitingBytes;
    private boolean advancing;
    private boolean discarding;

    /** @param recycler is given each run whose replies have all had their turn */
    ReplyOrder(Consumer<Run> recycler) {
        this.recycler = recycler;
    }

    /** Whether no reply is owed. */
    boolean isIdle() {
        return first == null;
    }

    /** All that it holds, ready or not. */
    long size() {
        return waitingBytes + ready.size();
    }

    PendingReply reserve(PendingReply reply, boolean muted) {
        reply.next = null;
        reply.done = false;
        reply.lost = false;
        reply.muted = muted;
        if (last == null) {
            first = reply;
        } else {
            last.next = reply;
        }
        last = reply;
        return reply;
    }

    /** Borrows the next bytes of a reply. */
    void add(PendingReply reply, ByteBuf in, int index, int length) {
        if (reply.muted || discarding || length == 0) {
            return;
        }
        if (reply == first) {
            ready.add(in, index, length);
        } else {
            waitingBytes += length + (reply.size() == 0 ? ENTRY_BYTES : 0);
            reply.keep(in, index, length);
        }
    }

    void finish(PendingReply reply) {
        reply.done = true;
        if (reply == first && !advancing) {
            advance();
        }
    }

    /** Nothing after this reply will be sent. */
    void lose(PendingReply reply) {
        reply.lost = true;
        finish(reply);
    }

    private void advance() {
        advancing = true;
        for (PendingReply reply; (reply = first) != null && reply.done; ) {
            discarding |= reply.lost;
            first = reply.next;
            if (first == null) {
                last = null;
            } else {
                empty(first);
                first.becomeFirst();
            }
            if (reply.run != null) {
                recycler.accept(reply.run);
            }
        }
        advancing = false;
    }

    private void empty(PendingReply reply) {
        if (reply.size() > 0) {
            waitingBytes -= reply.size() + ENTRY_BYTES;
            reply.moveTo(discarding ? null : ready);
        }
    }

    void whenFirst(PendingReply reply, Runnable task) {
        if (reply == first) {
            task.run();
        } else {
            reply.whenFirst(task);
        }
    }

    /** Runs the task once the replies owed now have had their turn. */
    void afterOwed(Runnable task) {
        PendingReply marker = reserve(new PendingReply(), true);
        whenFirst(marker, task);
        finish(marker);
    }

    /** Adds a whole frame behind the replies that are owed. */
    void append(byte[] frame) {
        if (first != null) {
            PendingReply reply = reserve(new PendingReply(), false);
            add(reply, Unpooled.wrappedBuffer(frame), 0, frame.length);
            finish(reply);
        } else if (!discarding && frame.length > 0) {
            ready.add(frame);
        }
    }

    void push(byte[] frame) {
        if (heldPushes == null) {
            append(frame);
        } else if (!discarding) {
            heldPushes.add(frame);
            waitingBytes += frame.length + ENTRY_BYTES;
        }
    }

    /** Returns whether the frame is now shared with other clients, rather than copied. */
    boolean push(Replies.Shared frame, int protocol) {
        boolean shared = first == null && heldPushes == null && !discarding;
        if (shared) {
            frame.addTo(ready, protocol);
        } else {
            push(frame.frame(protocol));
        }
        return shared;
    }

    /** Keeps pushes back until each call has had its {@link #releasePushes}. */
    void holdPushes() {
        heldPushes = holds++ == 0 ? new ArrayList<>() : heldPushes;
    }

    void releasePushes() {
        List<byte[]> held = heldPushes;
        if (--holds == 0 && held != null) {
            heldPushes = null;
            for (byte[] frame : held) {
                waitingBytes -= frame.length + ENTRY_BYTES;
                append(frame);
            }
        }
    }

    /** Whether nothing more will become ready. */
    boolean isDiscarding() {
        return discarding;
    }

    /** Drops all that it holds, and all that comes later. */
    void discard() {
        discarding = true;
        ready.clear();
        for (PendingReply reply = first; reply != null; reply = reply.next) {
            empty(reply);
        }
        heldPushes = null;
        waitingBytes = 0;
    }
}
