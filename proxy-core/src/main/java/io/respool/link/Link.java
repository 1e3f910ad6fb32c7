package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.DuplexChannel;
import io.netty.util.concurrent.Future;
import io.respool.net.ByteQueue;
import io.respool.net.Failures;
import io.respool.net.Loop;
import io.respool.resp.ProtocolException;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.io.IOException;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** One socket to Redis, from its connect to its close, and the exchanges in flight on it. Confined to its loop. */
public final class Link extends ChannelInboundHandlerAdapter {
    private static final long QUIT_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** The connection whose place it fills. */
    public interface Owner extends ReplyMatcher.Listener {
        /** There may be room to write again. */
        void flushSoon();

        void wasRead();

        /** Whether other requests wait to be written here. */
        boolean hasUnsent();

        /** Whether new requests can go to another connection while this one is slow. */
        boolean canBeBypassed();

        long timeoutNanos();

        /**
         * Comes before the exchanges that were in flight are ended.
         *
         * @param mute whether the server took the connection and never said anything
         * @param confirmed whether Redis has said that the link no longer counts there
         */
        void closed(String reason, boolean mute, boolean confirmed);
    }

    /** A link only ever moves down this list. */
    private enum State {
        CONNECTING,
        OPEN,
        /** The proxy has shut its sending half, and reads on until Redis closes. */
        HUNG_UP,
        /** QUIT has been sent, or the socket is being closed. */
        CLOSING,
        /** Redis has answered the QUIT or the hang-up, so the link no longer counts there. */
        DISMISSED,
        ENDED
    }

    public final Progress progress;

    private final Loop loop;
    private final Owner owner;
    private final Destination server;
    private final ReplyMatcher replies;
    private final Brake brake;
    private final ByteQueue unwritten = new ByteQueue(256);
    private State state = State.CONNECTING;
    private @Nullable Future<Channel> connecting;
    private @Nullable Channel channel;
    private String problem = "Redis closed the connection";
    private boolean stalled;
    private boolean masksRedirects;
    private long reads;

    /** @param forClients whether it carries clients' commands, which the statistics count */
    public Link(Loop loop, Destination server, Owner owner, boolean forClients) {
        this.server = server;
        this.loop = loop;
        this.owner = owner;
        progress = new Progress(loop.nanos());
        replies = new ReplyMatcher(loop, owner, forClients, this::send);
        brake = new Brake(loop, owner, replies);
    }

    /** The first reason for closing is the one that is reported. */
    private void moveTo(State next, @Nullable String reason) {
        assert loop.isCurrent();
        if (next.compareTo(state) > 0) {
            problem = reason != null && isOpen() ? reason : problem;
            state = next;
        }
    }

    /** Runs the task once the socket is connected. */
    public void attach(Future<Channel> attempt, Runnable onConnect) {
        connecting = attempt;
        attempt.addListener(result -> channel = attempt.getNow());
        attempt.addListener(result -> loop.execute(() -> {
            if (!result.isSuccess()) {
                moveTo(State.CLOSING, Failures.describe(result.cause()));
                end(false);
            } else if (isOpen()) {
                moveTo(State.OPEN, null);
                onConnect.run();
            }
        }));
    }

    @Nullable
    public SocketAddress remoteAddress() {
        return channel == null ? null : channel.remoteAddress();
    }

    @Nullable
    public SocketAddress localAddress() {
        return channel == null ? null : channel.localAddress();
    }

    /** Keeps the addresses in MOVED and ASK errors from clients, where the proxy does not follow them. */
    public void maskRedirects() {
        masksRedirects = true;
    }

    public boolean isOpen() {
        return state == State.CONNECTING || state == State.OPEN;
    }

    public boolean isIdle() {
        return replies.isEmpty();
    }

    /** Whether a reply is overdue. Nothing more should be written then: what is kept back can still be dropped. */
    public boolean isStalled() {
        return stalled;
    }

    /** Whether it is read only as fast as one client takes a large reply. */
    public boolean isBraked() {
        return brake.setsPace();
    }

    public boolean isWritable() {
        return !stalled && !isBraked() && channel != null && channel.isWritable();
    }

    /** The size of the requests in flight. */
    public long requestBytes() {
        return replies.requestBytes();
    }

    /** How many exchanges have been written. */
    public long written() {
        return replies.expected();
    }

    /** Whether any of the first so many exchanges is still in flight. */
    public boolean owes(long count) {
        return state != State.ENDED && replies.answered() < count;
    }

    /** Whether any exchange in flight passes the test. */
    public boolean carries(Predicate<Exchange> test) {
        return replies.anyMatch(test);
    }

    /** Whether a client's command is in flight, even one that has been given up. */
    public boolean carriesForClients() {
        return carries(exchange -> exchange.has(Traits.FOR_CLIENT) || exchange instanceof Skip);
    }

    public boolean carriesPops() {
        return carries(exchange -> exchange.has(Traits.POPS));
    }

    /** The oldest exchange in flight. */
    @Nullable
    public Exchange head() {
        return replies.head();
    }

    /** Ends as lost the clients' exchanges that pop nothing. Their replies are skipped when they come. */
    public void timeOutAllButPops() {
        replies.giveUp(exchange -> exchange.has(Traits.FOR_CLIENT) && !exchange.has(Traits.POPS));
    }

    /** Queues the call's bytes until the next flush. */
    public void write(Call call) {
        write(call, call.request);
    }

    private void write(Exchange exchange, byte[] request) {
        assert loop.isCurrent();
        if (state == State.ENDED) {
            exchange.lost();
            return;
        }
        unwritten.add(request);
        if (masksRedirects && exchange.has(Traits.FOR_CLIENT)) {
            exchange.mask = new RedirectMask(loop.replyWindow);
        }
        exchange.requestBytes = request.length;
        if (exchange.fence != null) {
            unwritten.add(exchange.fence.command());
        }
        replies.expect(exchange, server);
    }

    /** Queues commands of the proxy's own, among which may be AUTHs. The callback gets one reply for each. */
    public void write(List<byte[]> commands, Consumer<List<Reply>> callback) {
        List<Reply> all = new ArrayList<>(commands.size());
        Consumer<List<Reply>> collect = some -> {
            all.addAll(some);
            if (all.size() == commands.size()) {
                callback.accept(all);
            }
        };
        for (int from = 0, to; from < commands.size(); from = to) {
            to = from + 1;
            if (AuthCall.isAuth(commands.get(from))) {
                AuthCall auth = new AuthCall(
                        commands.get(from), server.quirks().noOp(), reply -> collect.accept(List.of(reply)));
                write(auth, auth.request);
            } else {
                while (to < commands.size() && !AuthCall.isAuth(commands.get(to))) {
                    to++;
                }
                write(new Call(commands.subList(from, to), collect));
            }
        }
    }

    /** Takes from the front of the batch as much as Redis's limits on one connection allow. */
    public void write(Unsent batch) {
        int fitting = server.limits().fitting(batch, replies);
        if (fitting == InFlightLimits.ALL) {
            writeAll(batch);
        } else if (fitting > 0) {
            Unsent part = new Unsent();
            for (int i = 0; i < fitting; i++) {
                batch.moveFirstTo(part);
            }
            writeAll(part);
        }
    }

    private void writeAll(Unsent batch) {
        if (masksRedirects) {
            for (Exchange exchange = batch.exchanges.peek(); exchange != null; exchange = exchange.next) {
                exchange.mask = new RedirectMask(loop.replyWindow);
            }
        }
        loop.counters.batchCommands.record(replies.expect(batch.exchanges, server), 1);
        batch.bytes.moveTo(unwritten);
        batch.traits = 0;
    }

    public void send(Call call) {
        write(call);
        flush();
    }

    public void flush() {
        if (channel != null && unwritten.size() > 0 && state != State.HUNG_UP) {
            unwritten.moveTo(channel);
            channel.flush();
        }
    }

    /** Asks Redis to close its end first, which proves that the connection no longer counts there. */
    public void quit(String reason) {
        if (state == State.CONNECTING) {
            abort(reason);
        } else if (state == State.OPEN) {
            moveTo(State.CLOSING, reason);
            send(Call.of(Resp.command("QUIT"), reply -> moveTo(reply.isError() ? state : State.DISMISSED, null)));
            loop.after(QUIT_NANOS, () -> abort(reason));
        }
    }

    /** Ends whatever blocks on it, as a client's own close would, but still takes a reply that is on its way. */
    public void hangUp(String reason) {
        if (state == State.OPEN && channel instanceof DuplexChannel duplex) {
            flush();
            moveTo(State.HUNG_UP, reason);
            duplex.shutdownOutput();
        }
    }

    public void abort(String reason) {
        moveTo(State.CLOSING, reason);
        if (channel != null) {
            channel.close();
        } else if (connecting != null) {
            connecting.cancel(false);
        }
    }

    /** Returns whether anything has been read since the last tick. */
    public boolean tick(long now) {
        long unsent = channel == null ? 0 : channel.bytesBeforeWritable();
        boolean heard = progress.sample(now, reads, replies.answered(), unsent, isIdle() || brake.isOn());
        if (heard) {
            server.limits().update(replies.takeLargestReply(), now);
        }
        long silent = progress.silentNanos();
        setStalled(silent > server.overdueNanos());
        if (silent > 0) {
            try {
                replies.checkStalledFence();
            } catch (RuntimeException | Error e) {
                fail(e);
            }
        }
        return heard;
    }

    private void setStalled(boolean value) {
        if (stalled != value) {
            stalled = value;
            owner.flushSoon();
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        ByteBuf in = (ByteBuf) message;
        try {
            reads++;
            loop.noteRead();
            if (state != State.ENDED && context.channel().isOpen()) {
                setStalled(false);
                boolean braked = isBraked();
                replies.read(in);
                brake.wasRead(context.channel());
                if (braked != isBraked()) {
                    owner.flushSoon();
                }
                owner.wasRead();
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

    private void fail(Throwable cause) {
        if (!(cause instanceof IOException
                || cause.getCause() instanceof IOException
                || cause instanceof ProtocolException)) {
            loop.errors.report("on a connection to Redis", cause);
        }
        abort(Failures.describe(cause));
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        moveTo(state == State.HUNG_UP ? State.DISMISSED : state, null);
        end(true);
    }

    private void end(boolean wasConnected) {
        if (state != State.ENDED) {
            boolean confirmed = state == State.DISMISSED;
            moveTo(State.ENDED, null);
            unwritten.clear();
            owner.closed(problem, wasConnected && reads == 0, confirmed);
            replies.abandon();
        }
    }
}
