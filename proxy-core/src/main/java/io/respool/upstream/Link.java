package io.respool.upstream;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.respool.net.ByteQueue;
import io.respool.net.Failures;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.io.IOException;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One socket to Redis, from its connect to its close, and the exchanges in flight on it. Confined to its loop. */
final class Link extends ChannelInboundHandlerAdapter {
    private static final Logger LOG = LoggerFactory.getLogger(Link.class);
    private static final long QUIT_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Loop loop;
    private final Connection owner;
    private final ReplyMatcher replies;
    private final ByteQueue unwritten = new ByteQueue(256);
    private @Nullable Channel channel;
    private String problem = "Redis closed the connection";
    private boolean connected;
    private boolean closing;
    private boolean quitAnswered;
    private boolean ended;

    // Progress is sampled by the tick, so that reads and writes need no clock.
    private long activity;
    private long activitySeen;
    private long answeredSeen;
    private long unsentSeen;
    private long activeNanos = System.nanoTime();
    private long advancedNanos = activeNanos;
    private long usedNanos = activeNanos;

    Link(Loop loop, Connection owner) {
        this.loop = loop;
        this.owner = owner;
        replies = new ReplyMatcher(loop, owner, this::send);
    }

    /** Runs the task once the socket is connected. */
    void attach(ChannelFuture connecting, Runnable onConnect) {
        channel = connecting.channel();
        connecting.addListener(result -> loop.execute(() -> {
            if (result.isSuccess()) {
                connected = true;
                onConnect.run();
            } else {
                problem = Failures.describe(result.cause());
                end();
            }
        }));
    }

    @Nullable
    SocketAddress remoteAddress() {
        return channel == null ? null : channel.remoteAddress();
    }

    boolean isOpen() {
        return !closing && !ended;
    }

    boolean isIdle() {
        return replies.isEmpty();
    }

    boolean isWritable() {
        return channel != null && channel.isWritable();
    }

    /** Queues the call's bytes until the next flush. */
    void write(Call call) {
        if (ended) {
            call.lost();
            return;
        }
        unwritten.add(call.request);
        if (call.fence != null) {
            unwritten.add(call.fence.command());
        }
        replies.expect(call);
    }

    /** Queues commands of the proxy's own, among which may be AUTHs. The callback gets one reply for each. */
    void write(List<byte[]> commands, Consumer<List<Reply>> callback) {
        List<Reply> all = new ArrayList<>(commands.size());
        Consumer<List<Reply>> collect = some -> {
            all.addAll(some);
            if (all.size() == commands.size()) {
                callback.accept(all);
            }
        };
        for (int from = 0, to; from < commands.size(); from = to) {
            to = from + 1;
            if (!ended && AuthCall.isAuth(commands.get(from))) {
                AuthCall auth = new AuthCall(commands.get(from), reply -> collect.accept(List.of(reply)));
                unwritten.add(auth.request);
                replies.expect(auth);
            } else {
                while (to < commands.size() && !AuthCall.isAuth(commands.get(to))) {
                    to++;
                }
                write(new Call(commands.subList(from, to), collect));
            }
        }
    }

    void write(Exchanges batch, ByteQueue bytes) {
        loop.counters.batchCommands.record(batch.commands(), 1);
        bytes.moveTo(unwritten);
        replies.expect(batch);
    }

    void send(Call call) {
        write(call);
        flush();
    }

    void flush() {
        if (channel != null && unwritten.size() > 0) {
            unwritten.moveTo(channel);
            channel.flush();
        }
    }

    /** Asks Redis to close its end first, which proves that the connection no longer counts there. */
    void quit(String reason) {
        if (isOpen()) {
            problem = reason;
            closing = true;
            send(Call.of(Resp.command("QUIT"), reply -> quitAnswered = !reply.isError()));
            loop.after(QUIT_NANOS, () -> abort(reason));
        }
    }

    void abort(String reason) {
        if (!closing) {
            problem = reason;
        }
        closing = true;
        if (channel != null) {
            channel.close();
        }
    }

    void tick(long now) {
        long unsent = channel == null ? 0 : channel.bytesBeforeWritable();
        boolean idle = replies.isEmpty();
        boolean answered = replies.answered() != answeredSeen;
        if (idle || activity != activitySeen || unsent < unsentSeen) {
            activeNanos = now;
        } else {
            guarded(replies::checkStalledFence);
        }
        if (idle || answered) {
            advancedNanos = now;
        }
        if (!idle || answered) {
            usedNanos = now;
        }
        activitySeen = activity;
        answeredSeen = replies.answered();
        unsentSeen = unsent;
    }

    /** For how long a reply has been due with no byte moving. */
    long silentNanos(long now) {
        return now - activeNanos;
    }

    /** For how long the same exchange has been first in line. */
    long stalledNanos(long now) {
        return now - advancedNanos;
    }

    long unusedNanos(long now) {
        return now - usedNanos;
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        ByteBuf in = (ByteBuf) message;
        try {
            activity++;
            loop.readClock();
            if (!ended && context.channel().isOpen()) {
                replies.read(in);
            }
        } finally {
            in.release();
        }
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        if (isWritable()) {
            owner.flushSoon();
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        fail(cause);
    }

    private void guarded(Runnable action) {
        try {
            action.run();
        } catch (RuntimeException e) {
            fail(e);
        }
    }

    private void fail(Throwable cause) {
        if (!(cause instanceof IOException)
                && !(cause.getCause() instanceof IOException)
                && cause.getStackTrace().length > 0) {
            LOG.error("internal error on a connection to Redis", cause);
        }
        abort(Failures.describe(cause));
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        end();
    }

    private void end() {
        if (!ended) {
            ended = true;
            unwritten.clear();
            // The usual reason for a server to hang up, or say nothing, is a mismatch of TLS and plain text.
            owner.closed(connected && activity == 0 ? problem + owner.upstreams.tlsHint() : problem, quitAnswered);
            replies.abandon();
        }
    }
}
