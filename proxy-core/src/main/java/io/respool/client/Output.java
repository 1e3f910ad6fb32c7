package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.socket.DuplexChannel;
import io.netty.handler.ssl.SslHandler;
import io.respool.activity.Usage;
import io.respool.config.Settings;
import io.respool.connection.Upstreams;
import io.respool.feature.ClientState;
import io.respool.feature.PartialReply;
import io.respool.feature.Replies;
import io.respool.feature.Statement;
import io.respool.memory.Account;
import io.respool.metrics.CloseReason;
import io.respool.net.Loop;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/** Writes one client's replies to its socket, charges what waits to its account, and closes it if it leaves too much unread. Confined to its loop. */
final class Output implements Replies, Runnable {
    /** Replies wait for the rest of their pipeline only while they are smaller than this. */
    private static final int GATHERED_BYTES = 8 * 1024;

    /** And only until the first tick after this time. */
    private static final long GATHERED_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    /** So much is written at once, not at the end of the turn, in which many clients could each be given as much. */
    private static final int WRITTEN_AT_ONCE_BYTES = 128 * 1024;

    /** Less than this is part of what any connection costs, until it outlasts the turn. */
    private static final int CHARGED_FROM_BYTES = 1024;

    private static final long LINGER_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long READING_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    private static final long SOFT_LIMIT_NANOS = TimeUnit.SECONDS.toNanos(60);

    /** The client, as far as it matters here. */
    interface Owner {
        ClientState state();

        /** Whether it sent a pipeline in one piece, and more of the replies are due at once. */
        boolean isAmidOneRead();

        /** It holds a buffer, which has to be looked at with each tick. */
        void holdsBuffers();

        /** A reply has ended, for which its next command may have waited. */
        void wakeIfWaiting();

        /** A reply will never come. */
        void lostReply();

        void closeForLimit(CloseReason why, String cause);
    }

    private final Owner owner;
    private final Account account;
    private final Usage usage;
    private final Upstreams upstreams;
    private final Channel channel;
    private final Loop loop;
    private final ReplyOrder order;

    private long charged;
    private long largestReply;
    private long written;
    private long writtenNanos;
    private long sentSeen;
    private long sentNanos;
    private long underSoftLimitNanos;
    private boolean flushScheduled;
    private boolean lingering;

    Output(Owner owner, Channel channel, Loop loop, Account account, Usage usage, Upstreams upstreams, Runs runs) {
        this.owner = owner;
        this.account = account;
        this.usage = usage;
        this.upstreams = upstreams;
        this.channel = channel;
        this.loop = loop;
        order = new ReplyOrder(runs);
    }

    @Override
    public boolean isIdle() {
        return order.isIdle();
    }

    /** Whether nothing has been owed, written or left unread since that time. */
    boolean isQuietSince(long nanos) {
        return isIdle() && backlog() == 0 && (written == 0 || writtenNanos - nanos < 0);
    }

    /** Takes a place in the order for the current command. */
    PendingReply reserve(PendingReply reply) {
        return order.reserve(reply, owner.state().muted);
    }

    /** Borrows part of a reply, which has that many bytes so far. */
    void stream(PendingReply reply, ByteBuf in, int index, int length, long replyBytes) {
        largestReply = Math.max(largestReply, replyBytes);
        order.add(reply, in, index, length);
        added();
    }

    void finish(PendingReply reply, byte[] bytes) {
        stream(reply, Unpooled.wrappedBuffer(bytes), 0, bytes.length, bytes.length);
        finish(reply);
    }

    void finish(PendingReply reply) {
        order.finish(reply);
        reconsider();
    }

    /** The command may have run, but its reply will never come. Nothing that the client sent after it may run. */
    void lose(PendingReply reply) {
        order.lose(reply);
        reconsider();
        owner.lostReply();
    }

    @Override
    public PartialReply inParts() {
        PendingReply reply = reserve(new PendingReply());
        return new PartialReply() {
            private long bytes;

            @Override
            public void add(byte[] part) {
                bytes += part.length;
                stream(reply, Unpooled.wrappedBuffer(part), 0, part.length, bytes);
            }

            @Override
            public void finish() {
                Output.this.finish(reply);
                owner.wakeIfWaiting();
            }

            @Override
            public void lose() {
                Output.this.lose(reply);
            }
        };
    }

    @Override
    public void served(Statement statement, List<Statement> inner, boolean lost) {
        usage.served(statement, inner, lost);
    }

    void whenFirst(PendingReply reply, Runnable task) {
        order.whenFirst(reply, task);
    }

    @Override
    public void afterOwed(Runnable task) {
        order.afterOwed(task);
    }

    /** Adds a reply behind those that are owed. */
    void reply(byte[] reply) {
        largestReply = Math.max(largestReply, owner.state().isListening() ? 0 : reply.length);
        order.append(reply);
        added();
    }

    @Override
    public void acknowledge(byte[] frame) {
        reply(frame);
    }

    @Override
    public void push(byte[] frame) {
        order.push(frame);
        added();
    }

    /** A shared frame is charged only for what the socket does not take. */
    @Override
    public void push(Shared frame, int protocol) {
        if (order.push(frame, protocol)) {
            reconsider();
        } else {
            added();
        }
    }

    @Override
    public Runnable holdPushes() {
        order.holdPushes();
        AtomicBoolean released = new AtomicBoolean();
        return () -> {
            if (!released.getAndSet(true)) {
                order.releasePushes();
                reconsider();
            }
        };
    }

    private void added() {
        if (order.size() > CHARGED_FROM_BYTES) {
            if (order.ready.size() >= (loop.subledger.isTight() ? GATHERED_BYTES : WRITTEN_AT_ONCE_BYTES)) {
                flush();
            } else {
                recount();
            }
        }
        reconsider();
    }

    /** Has what is ready written at the end of the turn. */
    void reconsider() {
        if (!flushScheduled && order.size() + charged > 0) {
            flushScheduled = true;
            loop.atEndOfTurn(this);
        }
    }

    /** Flushes, unless more replies to the same read are coming. As on Redis they share a write. */
    @Override
    public void run() {
        flushScheduled = false;
        if (order.ready.size() >= GATHERED_BYTES || !owner.isAmidOneRead()) {
            flush();
        } else {
            recount();
        }
        if (charged > 0) {
            owner.holdsBuffers();
        }
        if (channel.isWritable()) {
            largestReply = isIdle() ? 0 : largestReply;
        } else if (channel.isActive()) {
            checkLimit(loop.now());
        }
    }

    void flushIfOverdue(long now) {
        if (now - usage.readNanos > GATHERED_NANOS || !owner.isAmidOneRead()) {
            flush();
        }
    }

    private void flush() {
        long bytes = order.ready.size();
        if (bytes > 0) {
            written += bytes;
            writtenNanos = loop.now();
            usage.wrote(bytes);
            order.ready.moveTo(channel);
            channel.flush();
        }
        recount();
    }

    private void recount() {
        long backlog = backlog();
        if (backlog == 0) {
            account.setOnlyCopy(false);
        }
        long change = backlog - charged;
        if (change != 0) {
            charged += change;
            if (!account.charge(change)) {
                order.discard();
            }
        }
    }

    /** The bytes that the socket has not taken. */
    long backlog() {
        return order.size() + (channel.isActive() && !lingering ? unsent() : 0);
    }

    /** Whether it has closed its side of the socket, and waits for the client to close the other. */
    boolean isLingering() {
        return lingering;
    }

    /** Netty tells them only as a distance from its water marks. */
    private long unsent() {
        long room = channel.bytesBeforeUnwritable();
        return room > 0
                ? channel.config().getWriteBufferHighWaterMark() + 1 - room
                : channel.bytesBeforeWritable() + channel.config().getWriteBufferLowWaterMark() - 1;
    }

    /** Whether the client is far behind but still reading, so that it is worth waiting for. */
    boolean isCatchingUp(long now) {
        return !channel.isWritable()
                && now - sentNanos < READING_NANOS
                && (loop.subledger.isTight()
                        || backlog() > upstreams.settings().get(Settings.CLIENT_OUTPUT_LIMIT) / 16);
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
        boolean subscriber = owner.state().isListening();
        long limit =
                upstreams.settings().get(subscriber ? Settings.SUBSCRIBER_OUTPUT_LIMIT : Settings.CLIENT_OUTPUT_LIMIT);
        if (!subscriber || backlog <= limit / 4 || underSoftLimitNanos == 0) {
            underSoftLimitNanos = now;
        }
        if (backlog - largestReply > limit || now - underSoftLimitNanos > SOFT_LIMIT_NANOS) {
            String setting = subscriber ? "subscriber-output-limit" : "client-output-limit";
            owner.closeForLimit(CloseReason.OUTPUT_LIMIT, "it left " + backlog + " bytes unread (see " + setting + ")");
        }
    }

    /**
     * Closes the channel once everything has been written to it.
     *
     * @param linger whether to close only its own side at first. A request that crosses a full close is answered with a reset,
     *     on which the client may drop a reply that it has not read yet
     */
    void closeWhenSent(boolean linger) {
        owner.holdsBuffers();
        flush();
        order.discard();
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(sent -> {
            if (linger
                    && channel instanceof DuplexChannel socket
                    && channel.pipeline().get(SslHandler.class) == null) {
                lingering = true;
                socket.shutdownOutput();
                loop.after(LINGER_NANOS, channel::close);
            } else {
                channel.close();
            }
        });
    }

    /** Whether nothing more will be written. */
    boolean isDiscarding() {
        return order.isDiscarding();
    }

    void discard() {
        order.discard();
        recount();
    }
}
