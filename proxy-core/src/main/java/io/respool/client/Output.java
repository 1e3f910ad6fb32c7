package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.respool.config.Settings;
import io.respool.feature.Pushes;
import io.respool.net.ByteQueue;
import io.respool.net.Loop;
import io.respool.stats.CloseReason;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * One client's replies, in the order of its commands. The first slot's reply streams straight to the socket; later ones
 * wait. Pushes go behind whatever is owed, so they neither split a reply nor overtake the read that they invalidate.
 */
final class Output implements Pushes, Runnable {
    /** What a waiting reply is taken to cost beside its bytes. */
    private static final int SLOT_BYTES = 96;

    /** Replies wait for the rest of their pipeline only while they are smaller than this. */
    private static final int GATHERED_BYTES = 8 * 1024;

    private static final long READING_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    private static final long SOFT_LIMIT_NANOS = TimeUnit.SECONDS.toNanos(60);

    private final Client client;
    private final Channel channel;
    private final Loop loop;
    private final ByteQueue unwritten = new ByteQueue(1024);
    private @Nullable PendingReply first;
    private @Nullable PendingReply last;
    private @Nullable List<byte[]> heldPushes;
    private int holds;
    private long earlyBytes;
    private long largestReply;
    private long written;
    private long writtenNanos;
    private long sentSeen;
    private long sentNanos;
    private long underSoftLimitNanos;
    private boolean flushScheduled;
    private boolean advancing;
    private boolean discarding;

    Output(Client client, Channel channel, Loop loop) {
        this.client = client;
        this.channel = channel;
        this.loop = loop;
    }

    /** Whether no reply is owed. */
    boolean isIdle() {
        return first == null;
    }

    /** Whether nothing has been owed, written or left unread since that time. */
    boolean isQuietSince(long nanos) {
        return isIdle() && backlog() == 0 && (written == 0 || writtenNanos - nanos < 0);
    }

    PendingReply reserve(PendingReply slot, boolean muted) {
        slot.next = null;
        slot.done = false;
        slot.lost = false;
        slot.muted = muted;
        if (last == null) {
            first = slot;
        } else {
            last.next = slot;
        }
        last = slot;
        return slot;
    }

    /** Borrows part of a slot's reply, which has that many bytes so far. */
    void stream(PendingReply slot, ByteBuf in, int index, int length, long replyBytes) {
        if (slot.muted || discarding) {
            return;
        }
        largestReply = Math.max(largestReply, replyBytes);
        if (slot == first) {
            unwritten.add(in, index, length);
            flushSoon();
        } else {
            countEarly(length + (slot.earlyLength == 0 ? SLOT_BYTES : 0));
            slot.keep(in, index, length);
        }
    }

    void finish(PendingReply slot, byte[] reply) {
        if (!slot.muted && !discarding) {
            largestReply = Math.max(largestReply, reply.length);
            if (slot == first) {
                write(reply, reply.length);
            } else if (reply.length > 0) {
                countEarly(reply.length + SLOT_BYTES);
                slot.keep(reply);
            }
        }
        finish(slot);
    }

    void finish(PendingReply slot) {
        slot.done = true;
        if (slot == first && !advancing) {
            advance();
        }
    }

    /** The client is closed when it has been sent the replies before this one. */
    void lose(PendingReply slot) {
        slot.lost = true;
        finish(slot);
    }

    private void advance() {
        advancing = true;
        for (PendingReply slot; (slot = first) != null && slot.done; ) {
            discarding |= slot.lost;
            first = slot.next;
            if (first == null) {
                last = null;
            } else {
                begin(first);
            }
            if (slot.run != null) {
                client.clients.recycle(slot.run);
            }
        }
        advancing = false;
        reconsider();
    }

    private void begin(PendingReply slot) {
        if (slot.earlyLength > 0) {
            earlyBytes -= slot.earlyLength + SLOT_BYTES;
            write(slot.early, slot.earlyLength);
            slot.forgetEarly();
        }
        slot.becomeFirst();
    }

    void whenFirst(PendingReply slot, Runnable task) {
        if (slot == first) {
            task.run();
        } else {
            slot.whenFirst(task);
        }
    }

    /** Runs the task once the replies owed now have been written. */
    @Override
    public void afterOwed(Runnable task) {
        PendingReply slot = reserve(new PendingReply(), true);
        whenFirst(slot, task);
        finish(slot);
    }

    /** Adds a reply behind those that are owed. */
    void reply(byte[] reply) {
        if (first == null) {
            write(reply, reply.length);
        } else {
            finish(reserve(new PendingReply(), false), reply);
        }
    }

    @Override
    public void acknowledge(byte[] frame) {
        reply(frame);
    }

    @Override
    public void push(byte[] frame) {
        if (heldPushes == null) {
            reply(frame);
        } else {
            heldPushes.add(frame);
            countEarly(frame.length + SLOT_BYTES);
        }
    }

    @Override
    public void push(Shared message, int protocol) {
        if (first != null || heldPushes != null) {
            push(message.frame(protocol));
        } else if (!discarding) {
            message.addTo(unwritten, protocol);
            flushSoon();
        }
    }

    @Override
    public Runnable hold() {
        heldPushes = holds++ == 0 ? new ArrayList<>() : heldPushes;
        AtomicBoolean released = new AtomicBoolean();
        return () -> {
            if (!released.getAndSet(true) && --holds == 0) {
                releasePushes();
            }
        };
    }

    private void releasePushes() {
        List<byte[]> held = heldPushes;
        heldPushes = null;
        for (byte[] frame : held == null ? List.<byte[]>of() : held) {
            earlyBytes -= frame.length + SLOT_BYTES;
            reply(frame);
        }
    }

    private void countEarly(int bytes) {
        earlyBytes += bytes;
        if (earlyBytes > Input.PAUSE_BYTES) {
            client.clients.watchBuffersOf(client);
        }
    }

    private void write(byte[] bytes, int length) {
        if (!discarding && length > 0) {
            unwritten.add(bytes, length);
            flushSoon();
        }
    }

    private void flushSoon() {
        if (!flushScheduled) {
            flushScheduled = true;
            loop.atEndOfTurn(this);
        }
    }

    /** Looks again at replies that wait for the rest of their pipeline. */
    void reconsider() {
        if (unwritten.size() > 0) {
            flushSoon();
        }
    }

    /** Flushes, unless more replies to the same read are coming. As on Redis they share a write, though no longer than a tick. */
    @Override
    public void run() {
        flushScheduled = false;
        if (unwritten.size() < GATHERED_BYTES && client.isAmidOneRead()) {
            client.clients.watchBuffersOf(client);
            return;
        }
        flush();
        if (channel.isWritable()) {
            largestReply = first == null ? 0 : largestReply;
        } else if (channel.isActive()) {
            client.clients.watchBuffersOf(client);
            checkLimit(loop.now());
        }
    }

    void flush() {
        if (unwritten.size() > 0) {
            written += unwritten.size();
            writtenNanos = loop.now();
            loop.counters.bytesOut += unwritten.size();
            unwritten.moveTo(channel);
            channel.flush();
        }
    }

    /** The bytes that the client has not read. Under the channel's low water mark they count as none. */
    long backlog() {
        return earlyBytes + unwritten.size() + (channel.isActive() ? channel.bytesBeforeWritable() : 0);
    }

    /** Whether the client is far behind but still reading, so that it is worth waiting for. */
    boolean isCatchingUp(long now) {
        return !channel.isWritable()
                && now - sentNanos < READING_NANOS
                && backlog() > settings().get(Settings.CLIENT_OUTPUT_LIMIT) / 16;
    }

    /** For how long the client has had a backlog and read none of it. */
    long stuckNanos(long now) {
        return now - sentNanos;
    }

    void checkLimit(long now) {
        long backlog = backlog();
        long sent = written - backlog;
        if (sent > sentSeen || backlog == 0 || sentNanos == 0) {
            sentNanos = now;
        }
        sentSeen = sent;
        boolean subscriber = client.state.isListening();
        long limit = settings().get(subscriber ? Settings.SUBSCRIBER_OUTPUT_LIMIT : Settings.CLIENT_OUTPUT_LIMIT);
        if (!subscriber || backlog <= limit / 4 || underSoftLimitNanos == 0) {
            underSoftLimitNanos = now;
        }
        if (backlog - largestReply > limit || now - underSoftLimitNanos > SOFT_LIMIT_NANOS) {
            String setting = subscriber ? "subscriber-output-limit" : "client-output-limit";
            client.lifecycle.closeForLimit(
                    CloseReason.OUTPUT_LIMIT, "it left " + backlog + " bytes unread (see " + setting + ")");
        }
    }

    private Settings settings() {
        return client.deployment.upstreams().settings();
    }

    /** Closes the channel once everything has been written to it. */
    void closeWhenSent() {
        flush();
        discarding = true;
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
    }

    /** Whether nothing more will be written. */
    boolean isDiscarding() {
        return discarding;
    }

    void discard() {
        discarding = true;
        unwritten.clear();
    }
}
