package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.ssl.SslCloseCompletionEvent;
import io.respool.activity.Usage;
import io.respool.auth.Login;
import io.respool.client.Lifecycle.Phase;
import io.respool.command.CommandException;
import io.respool.feature.ClientState;
import io.respool.feature.Deployment;
import io.respool.feature.Dispatch;
import io.respool.feature.Lifetime;
import io.respool.feature.Parts;
import io.respool.feature.Replies;
import io.respool.feature.Sending;
import io.respool.feature.Sequence;
import io.respool.local.ClientInfo;
import io.respool.memory.Account;
import io.respool.metrics.CloseReason;
import io.respool.net.Failures;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import java.io.IOException;
import java.net.SocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * One client's connection. It makes the parts that read, order, forward and answer its commands, each from those before
 * it, and passes on what they have to tell one that comes later. Confined to its loop.
 */
final class Client extends ChannelInboundHandlerAdapter
        implements Sequencer.Owner, Output.Owner, Lifecycle.Owner, Forwarder.Owner, Input.Owner {
    private final long id;
    private final LoopClients clients;
    private final Loop loop;
    private final Channel channel;
    private final SocketAddress remote;
    private final long createdNanos;
    private final Account account;
    final Usage usage;
    private final Parts parts = new Parts();
    private final Sequencer sequencer;
    private final Output output;
    private final Lifecycle lifecycle;
    private final Identity identity;
    private final Forwarder forwarder;
    private final Dispatcher dispatcher;
    private final Input input;
    private final Departure departure;
    private final Runnable awake = this::awake;
    private ClientState state;
    private boolean wakeScheduled;

    /** Whether all that it is owed was asked for in its latest read. */
    private boolean oneRead;

    Client(long id, LoopClients clients, Channel channel, SocketAddress remote) {
        this.id = id;
        this.clients = clients;
        this.channel = channel;
        this.remote = remote;
        Deployment deployment = clients.deployment;
        loop = clients.loop;
        createdNanos = loop.noteRead();
        state = new ClientState(deployment.firstDb());
        account = loop.subledger.open(held -> closeForLimit(
                CloseReason.BUFFER_LIMIT,
                "it held " + held + " bytes when the total passed buffer-limit, and its pool was over its share"));
        usage = clients.activity.open(this);
        usage.readNanos = createdNanos;
        sequencer = new Sequencer(loop, this);
        output = new Output(this, channel, loop, account, usage, deployment.upstreams(), clients.runs);
        Routes routes = new Routes(this, deployment.router());
        lifecycle = new Lifecycle(this, channel, output, routes);
        identity = new Identity(this, deployment, remote, lifecycle, sequencer, this::wake);
        forwarder = new Forwarder(this, clients, output, lifecycle, routes, usage);
        dispatcher = new Dispatcher(this, clients, lifecycle, sequencer, identity, forwarder);
        input = new Input(this, clients, lifecycle, sequencer, identity, forwarder, dispatcher);
        departure = new Departure(this, channel, lifecycle, sequencer, input, output, routes, usage);
    }

    void start() {
        identity.checkProtectedMode();
        proceed();
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        ByteBuf in = (ByteBuf) message;
        try {
            loop.subledger.closeEvicted();
            if (!lifecycle.hasReached(Phase.FINISHING)) {
                loop.pacer.read(loop.noteRead() - usage.readNanos);
                usage.readNanos = loop.now();
                dispatcher.noteRead();
                oneRead = output.isIdle() && !sequencer.isBusy() && input.size() == 0;
                usage.read(in.readableBytes());
                input.read(in);
            }
        } finally {
            in.release();
        }
        proceed();
    }

    private void proceed() {
        while (!lifecycle.isClosing() && !sequencer.isSuspended()) {
            Runnable step = sequencer.nextStep();
            if (step != null) {
                guarded(step);
            } else {
                input.serveKept();
                if (!sequencer.isBusy() && !(input.size() == 0 && parts.answerDeferred())) {
                    input.sayWhyDropped();
                    break;
                }
            }
        }
        input.lookAhead();
        if (!lifecycle.isClosed()) {
            input.recount();
            output.reconsider();
            departure.settle();
        }
    }

    @Override
    public boolean mayServe() {
        return !lifecycle.isClosing() && !sequencer.isBusy() && !identity.isOverRate() && forwarder.isReady();
    }

    @Override
    public boolean isAmidOneRead() {
        return oneRead && (!output.isIdle() || sequencer.isBusy()) && !sequencer.isBlocked();
    }

    @Override
    public void guarded(Runnable step) {
        try {
            step.run();
        } catch (CommandException e) {
            reply(e.reply());
        } catch (RuntimeException | Error e) {
            fail(e);
        }
    }

    @Override
    public void wakeIfWaiting() {
        if (!input.isStarved() || lifecycle.phase() != Phase.OPEN) {
            wake();
        }
    }

    /** Goes on at the end of the turn. */
    @Override
    public void wake() {
        if (!wakeScheduled) {
            wakeScheduled = true;
            loop.atEndOfTurn(awake);
        }
    }

    private void awake() {
        wakeScheduled = false;
        guarded(this::proceed);
    }

    @Override
    public void resume(Runnable step) {
        if (!lifecycle.isClosed()) {
            guarded(step);
            proceed();
        }
    }

    @Override
    public void blocked(boolean blocked) {
        clients.roster.countBlocked(blocked ? 1 : -1);
        if (!blocked) {
            // What it sent behind the block is timed from here, where Redis would begin to read it.
            usage.readNanos = loop.readClock();
        }
        wake();
    }

    @Override
    public void holdsBuffers() {
        clients.watchBuffersOf(this);
    }

    /** Looks at a client that holds a buffer or has left, and says whether it needs another look. */
    boolean tick(long now) {
        output.flushIfOverdue(now);
        output.checkLimit(now);
        departure.tick(now);
        wakeIfWaiting();
        return !lifecycle.isClosed() && (input.size() + output.backlog() > 0 || lifecycle.hasLeft());
    }

    boolean isIdleSince(long nanos) {
        return usage.readNanos - nanos < 0
                && output.isQuietSince(nanos)
                && input.isStarved()
                && !sequencer.isBusy()
                && !state.isListening();
    }

    /** Whether a suspension that has a deadline has held it since that time, with no reply meanwhile. */
    boolean isStuckSince(long nanos) {
        return sequencer.waitsSince(nanos) && output.isQuietSince(nanos);
    }

    /** Whether it waits for nothing more from Redis. */
    boolean isAnswered() {
        return lifecycle.hasReached(Phase.FLUSHING);
    }

    boolean isFlushed() {
        return output.backlog() == 0 && !output.isLingering();
    }

    void loginChanged() {
        identity.loginChanged();
    }

    void drain(long now) {
        departure.drain(now);
        wake();
    }

    void finish() {
        departure.finish();
        wake();
    }

    private void left() {
        departure.left();
        holdsBuffers();
        wake();
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
        if (event instanceof ChannelInputShutdownEvent || event instanceof SslCloseCompletionEvent) {
            left();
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
        left();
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
        loop.errors.report("that closes client " + ClientInfo.describe(this), cause);
        lifecycle.close(CloseReason.INTERNAL_ERROR);
    }

    @Override
    public void lostReply() {
        lifecycle.cutOff(CloseReason.UPSTREAM_LOST);
    }

    @Override
    public void closeForLimit(CloseReason why, String cause) {
        lifecycle.closeForLimit(why, cause);
    }

    @Override
    public void closing() {
        input.discard();
        departure.stopWaiting(true);
    }

    @Override
    public void closed(CloseReason why, String cause) {
        if (why != CloseReason.CLIENT) {
            clients.roster.log.closed(this, identity.userToLog(), why, cause);
        }
        loop.counters.countClosed(why);
        input.discard();
        output.discard();
        channel.close();
        // This may be inside a loop over the very registries that it is to be taken out of.
        loop.atEndOfTurn(() -> {
            departure.stopWaiting(true);
            parts.end(() -> {});
            usage.close();
            identity.logOut();
            account.close();
            clients.largeRequests.forget(input);
            clients.remove(this);
        });
    }

    @Override
    public void reply(byte[] reply) {
        assert loop.isCurrent();
        if (reply.length > 0 && reply[0] == '-' && usage.lastCommand >= 0) {
            usage.failed(usage.lastCommand);
        }
        if (!state.muted) {
            output.reply(reply);
        }
    }

    @Override
    public boolean logIn(Login login) {
        return identity.logIn(login, false);
    }

    @Override
    public void loginFailed(String user) {
        clients.roster.log.loginFailed(this, user);
    }

    @Override
    public void reset(ClientState next, Runnable step) {
        parts.end(sequencer.await(() -> {
            identity.logOut();
            state = next;
            step.run();
        }));
    }

    @Override
    public boolean unblock(@Nullable Reply error) {
        return sequencer.unblock(error);
    }

    @Override
    public Facts facts() {
        long now = loop.nanos();
        return new Facts(
                remote,
                channel,
                now - createdNanos,
                now - usage.readNanos,
                usage.commands(),
                usage.lastCommand,
                input.size(),
                output.backlog(),
                !output.isIdle(),
                sequencer.isBlocked());
    }

    @Override
    public long id() {
        return id;
    }

    @Override
    public Loop loop() {
        return loop;
    }

    @Override
    public Deployment deployment() {
        return clients.deployment;
    }

    @Override
    public ClientState state() {
        return state;
    }

    @Override
    public Parts parts() {
        return parts;
    }

    @Override
    public Account account() {
        return account;
    }

    @Override
    public Replies replies() {
        return output;
    }

    @Override
    public Sequence sequence() {
        return sequencer;
    }

    @Override
    public Dispatch dispatch() {
        return dispatcher;
    }

    @Override
    public Sending sending() {
        return forwarder;
    }

    @Override
    public Lifetime lifetime() {
        return lifecycle;
    }
}
