package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.ssl.SslCloseCompletionEvent;
import io.respool.command.CommandException;
import io.respool.net.Failures;
import io.respool.net.Loop;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.io.IOException;
import java.net.SocketAddress;
import java.util.ArrayDeque;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One client's connection, and the order in which its commands are served. A command that the proxy answers may
 * {@link #await} something, or wait {@link #afterReplies}; no later command starts until it is over. Confined to its
 * worker's loop.
 */
final class Client extends ChannelInboundHandlerAdapter {
    private static final Logger LOG = LoggerFactory.getLogger(Client.class);

    final long id;
    final LoopClients worker;
    final Services services;
    final Loop loop;
    final Channel channel;
    final SocketAddress remote;
    final long createdNanos = System.nanoTime();
    final Input input;
    final Output output;
    final Identity identity;
    final Forwarder forwarder;
    final Dispatcher dispatcher;
    final Transaction transaction;
    final Watching watching;
    final PubSub pubsub;
    final Blocking blocking;
    final Tracking tracking;
    final TrackedReads trackedReads;

    long readNanos = createdNanos;
    long commands;
    int lastCommand = -1;

    /** The bytes of its state that it chose the size of: queued commands, watched keys, subscriptions. */
    private long stateBytes;

    private int awaited;
    private @Nullable Runnable afterReplies;
    private @Nullable ArrayDeque<Runnable> steps;
    private boolean wakeScheduled;
    private boolean oneRead;
    private boolean inputEnded;
    private boolean cutOff;
    private boolean closing;
    private boolean lastWriteQueued;
    private boolean closed;
    private CloseReason reason = CloseReason.CLIENT;

    Client(LoopClients worker, Channel channel, SocketAddress remote) {
        this.worker = worker;
        this.channel = channel;
        this.remote = remote;
        services = worker.services;
        loop = worker.loop;
        id = services.roster().nextId();
        input = new Input(this);
        output = new Output(this, channel, loop);
        identity = new Identity(this);
        forwarder = new Forwarder(this);
        dispatcher = new Dispatcher(this);
        transaction = new Transaction(this);
        watching = new Watching(this);
        pubsub = new PubSub(this);
        blocking = new Blocking(this);
        tracking = new Tracking(this);
        trackedReads = new TrackedReads(this);
    }

    void start() {
        identity.checkProtectedMode();
        proceed();
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        ByteBuf in = (ByteBuf) message;
        try {
            if (!inputEnded) {
                loop.pacer.read(loop.readClock() - readNanos);
                readNanos = loop.now();
                oneRead = output.isIdle() && !isBusy() && input.size() == 0;
                loop.counters.bytesIn += in.readableBytes();
                input.read(in);
            }
        } finally {
            in.release();
        }
        proceed();
    }

    /** Answers the current command, unless CLIENT REPLY has turned that off. */
    void reply(byte[] reply) {
        if (reply.length > 0 && reply[0] == '-' && lastCommand >= 0) {
            loop.counters.errors[lastCommand]++;
        }
        if (!dispatcher.isMuted()) {
            output.reply(reply);
        }
    }

    /** Notes commands that it has sent, and slows it if its user is over its rate. */
    void counted(int lastId, int count) {
        lastCommand = lastId;
        commands += count;
        loop.pacer.count(count);
        forwarder.allowance.pay(count);
    }

    /** Holds later commands until the returned callback has been called, from any thread, and its result handled here. */
    <T> Consumer<T> await(Consumer<T> handler) {
        awaited++;
        return result -> loop.execute(() -> {
            awaited--;
            if (!closed) {
                guarded(() -> handler.accept(result));
                proceed();
            }
        });
    }

    Runnable await(Runnable handler) {
        Consumer<Boolean> callback = await((Boolean unused) -> handler.run());
        return () -> callback.accept(true);
    }

    /** Runs the step once every earlier command has been answered, holding later ones until then. */
    void afterReplies(Runnable step) {
        if (output.isIdle()) {
            step.run();
        } else {
            afterReplies = step;
        }
    }

    /** Runs the step when whatever the current command has begun is over, before any later command. */
    void then(Runnable step) {
        if (steps == null) {
            steps = new ArrayDeque<>();
        }
        steps.add(step);
    }

    /** Runs a step of a command, answering for it if it fails. */
    void guarded(Runnable step) {
        try {
            step.run();
        } catch (CommandException e) {
            reply(e.reply());
        } catch (RuntimeException | Error e) {
            fail(e);
        }
    }

    private boolean isBusy() {
        return awaited > 0 || afterReplies != null || (steps != null && !steps.isEmpty());
    }

    /** Whether it sent a pipeline in one piece, and more of the replies are due at once. */
    boolean isAmidOneRead() {
        return oneRead && (!output.isIdle() || isBusy()) && !blocking.isWaiting();
    }

    /** Whether its next command may start. */
    boolean mayServe() {
        return !closing && !isBusy() && forwarder.isReady();
    }

    /** Goes on at the end of the turn, if it was waiting for replies. */
    void wakeIfWaiting() {
        if (!input.isStarved() || afterReplies != null || closing || inputEnded || worker.isDraining()) {
            wake();
        }
    }

    void wake() {
        if (!wakeScheduled) {
            wakeScheduled = true;
            loop.atEndOfTurn(() -> {
                wakeScheduled = false;
                guarded(this::proceed);
            });
        }
    }

    private void proceed() {
        while (!closed && !closing && awaited == 0) {
            Runnable step = nextStep();
            if (step != null) {
                guarded(step);
            } else if (afterReplies != null) {
                break;
            } else {
                input.serveKept();
                if (!isBusy() && !(input.size() == 0 && dispatcher.answerDeferred())) {
                    break;
                }
            }
        }
        if (!closed) {
            settle();
        }
    }

    private @Nullable Runnable nextStep() {
        Runnable step = afterReplies;
        if (step == null) {
            return steps == null ? null : steps.poll();
        }
        if (!output.isIdle()) {
            return null;
        }
        afterReplies = null;
        return step;
    }

    /** Decides whether to go on reading, and whether it is time to close. */
    private void settle() {
        output.reconsider();
        if (inputEnded || worker.isDraining()) {
            blocking.endIfWaiting(inputEnded && reason == CloseReason.CLIENT);
            boolean finished = !isBusy() && input.isStarved();
            if (finished && inputEnded) {
                closeAfterReplies(reason);
            } else if (finished && output.isIdle() && input.size() == 0 && !transaction.isOpen()) {
                closeAfterReplies(CloseReason.DRAIN);
            }
        }
        if (closing && (output.isIdle() || output.isDiscarding())) {
            finishClosing();
        } else if (!inputEnded) {
            // A parked client is read on regardless, since that is how its going is seen.
            boolean read = input.size() < Input.PAUSE_BYTES || input.isStarved() || blocking.isWaiting();
            if (read != channel.config().isAutoRead()) {
                channel.config().setAutoRead(read);
            }
        }
    }

    /** Looks at a client that holds memory, and says whether it still does. */
    boolean tick(long now) {
        output.flush();
        output.checkLimit(now);
        if (closing
                && output.backlog() > 0
                && output.stuckNanos(now) > services.upstreams().timeoutNanos()) {
            close(reason);
        }
        wakeIfWaiting();
        return !closed && heldBytes() > 0;
    }

    long heldBytes() {
        return closed ? 0 : input.size() + stateBytes + forwarder.allowance.bytes() + output.backlog();
    }

    /** Counts bytes of state in or out, and returns their total. */
    long holdState(long bytes) {
        stateBytes += bytes;
        if (stateBytes > Input.PAUSE_BYTES) {
            worker.watchMemoryOf(this);
        }
        return stateBytes;
    }

    /** Whether Redis would send it things unasked and without end. */
    boolean isListening() {
        return pubsub.isSubscribed() || pubsub.isMonitor();
    }

    boolean isIdleSince(long nanos) {
        return readNanos - nanos < 0 && output.isQuietSince(nanos) && input.isStarved() && !isBusy() && !isListening();
    }

    /** Whether nothing that is written now will reach it. */
    boolean isGone() {
        return closed || closing || !channel.isActive();
    }

    boolean isCutOff() {
        return cutOff;
    }

    /** A command may have run, but its reply will never come. As on Redis, the client learns that by a close. */
    void lose(PendingReply slot) {
        cutOff = true;
        output.lose(slot);
        closeAfterReplies(CloseReason.UPSTREAM_LOST);
        wake();
    }

    /** The same, for the current command. */
    void lose() {
        lose(output.reserve(new PendingReply(), false));
    }

    /** Serves what it has sent so far, and then closes. */
    void stopReading(CloseReason why) {
        if (!inputEnded) {
            inputEnded = true;
            reason = closing ? reason : why;
            wake();
        }
    }

    boolean isClosing() {
        return closing;
    }

    void closeAfterReplies(CloseReason why) {
        if (!closing) {
            closing = true;
            reason = why;
            input.discard();
            blocking.endIfWaiting(true);
            wake();
        }
    }

    void refuseAndClose(CloseReason why, String cause) {
        log(why, cause);
        output.reply(Resp.ownError(cause));
        closeAfterReplies(why);
    }

    void closeForLimit(CloseReason why, String cause) {
        if (!closed) {
            log(why, cause);
            close(why);
        }
    }

    private void log(CloseReason why, String cause) {
        services.upstreams().log().warn(why.label(), "closed client " + ClientInfo.describe(this) + ": " + cause);
    }

    private void finishClosing() {
        if (!channel.isActive()) {
            close(reason);
        } else if (!lastWriteQueued) {
            lastWriteQueued = true;
            worker.watchMemoryOf(this);
            output.closeWhenSent();
        }
    }

    /** Closes at once, dropping what it is owed. */
    void close(CloseReason why) {
        if (closed) {
            return;
        }
        closed = true;
        closing = true;
        loop.counters.countClosed(why);
        input.discard();
        output.discard();
        channel.close();
        // This may be inside a loop over the very registries that it is to be taken out of.
        loop.atEndOfTurn(() -> {
            blocking.endIfWaiting(true);
            transaction.discard();
            watching.endCommit();
            pubsub.leave(() -> {});
            tracking.turnOff();
            identity.logOut();
            worker.remove(this);
        });
    }

    boolean isClosed() {
        return closed;
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
        if (event instanceof ChannelInputShutdownEvent || event instanceof SslCloseCompletionEvent) {
            stopReading(CloseReason.CLIENT);
        }
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        wakeIfWaiting();
    }

    /** Commands that were read before the connection went still run, as they would on Redis. */
    @Override
    public void channelInactive(ChannelHandlerContext context) {
        output.discard();
        stopReading(CloseReason.CLIENT);
        wake();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        if (cause instanceof IOException) {
            channel.close();
        } else if (cause instanceof DecoderException) {
            closeForLimit(CloseReason.TLS_ERROR, Failures.describe(cause));
        } else {
            fail(cause);
        }
    }

    private void fail(Throwable cause) {
        LOG.error("internal error; closing client {}", ClientInfo.describe(this), cause);
        close(CloseReason.INTERNAL_ERROR);
    }
}
