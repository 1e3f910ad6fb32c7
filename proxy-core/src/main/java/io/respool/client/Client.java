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
import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.feature.Batch;
import io.respool.feature.ClientState;
import io.respool.feature.Deployment;
import io.respool.feature.PartialReply;
import io.respool.feature.Parts;
import io.respool.feature.Peer;
import io.respool.feature.Pushes;
import io.respool.feature.Statement;
import io.respool.feature.Suspension;
import io.respool.local.ClientInfo;
import io.respool.memory.Account;
import io.respool.net.Failures;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.stats.CloseReason;
import io.respool.upstream.Lane;
import java.io.IOException;
import java.net.SocketAddress;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One client's connection. It joins the parts that read, order, forward and answer its commands, and is what features see of them. Confined to its loop. */
final class Client extends ChannelInboundHandlerAdapter implements Peer, Sequencer.Owner {
    final LoopClients clients;
    final Deployment deployment;
    final Loop loop;
    final Channel channel;
    final SocketAddress remote;
    final long createdNanos;
    final Account account;
    final Parts parts = new Parts();
    final Sequencer sequencer;
    final Lifecycle lifecycle;
    final Input input;
    final Output output;
    final Identity identity;
    final Dispatcher dispatcher;
    final Forwarder forwarder;
    final Usage usage;

    ClientState state;
    long readNanos;
    int lastCommand = -1;

    private final long id;
    private final Runnable awake = this::awake;
    private boolean wakeScheduled;

    /** Whether all that it is owed was asked for in its latest read. */
    private boolean oneRead;

    Client(long id, LoopClients clients, Channel channel, SocketAddress remote) {
        this.id = id;
        this.clients = clients;
        this.channel = channel;
        this.remote = remote;
        deployment = clients.deployment;
        loop = clients.loop;
        createdNanos = loop.noteRead();
        readNanos = createdNanos;
        state = new ClientState(deployment.firstDb());
        lifecycle = new Lifecycle(this);
        account = loop.book.open(held -> lifecycle.closeForLimit(
                CloseReason.BUFFER_LIMIT,
                "it held " + held + " bytes when the total passed buffer-limit, and its pool was over its share"));
        sequencer = new Sequencer(loop, this);
        input = new Input(this);
        output = new Output(this, channel, loop);
        identity = new Identity(this);
        forwarder = new Forwarder(this);
        dispatcher = new Dispatcher(this);
        usage = clients.activity.open(this);
    }

    void start() {
        identity.checkProtectedMode();
        proceed();
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        ByteBuf in = (ByteBuf) message;
        try {
            loop.book.closeEvicted();
            if (lifecycle.isReading()) {
                loop.pacer.read(loop.noteRead() - readNanos);
                readNanos = loop.now();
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

    /** Notes commands that it has sent, and slows it if its user is over its rate. */
    void counted(int lastId, int count) {
        lastCommand = lastId;
        usage.counted(count);
        loop.pacer.count(count);
        forwarder.allowance.pay(count);
    }

    /** Gives a reply its bytes, made from Redis's replies, and finishes it. */
    void answer(PendingReply reply, int command, Function<List<Reply>, byte[]> merge, List<Reply> replies) {
        guarded(() -> {
            byte[] bytes = merge.apply(replies);
            if (bytes.length > 0 && bytes[0] == '-') {
                usage.failed(command);
            }
            output.finish(reply, bytes);
        });
        wakeIfWaiting();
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

    /** Whether it sent a pipeline in one piece, and more of the replies are due at once. */
    boolean isAmidOneRead() {
        return oneRead && (!output.isIdle() || sequencer.isBusy()) && !sequencer.isBlocked();
    }

    /** Whether its next command may start. */
    boolean mayServe() {
        return !lifecycle.isClosing() && !sequencer.isBusy() && forwarder.isReady();
    }

    /** Goes on at the end of the turn, if it was waiting for replies. */
    void wakeIfWaiting() {
        if (!input.isStarved() || lifecycle.isEnding()) {
            wake();
        }
    }

    void wake() {
        if (!wakeScheduled) {
            wakeScheduled = true;
            loop.atEndOfTurn(awake);
        }
    }

    private void awake() {
        wakeScheduled = false;
        guarded(this::proceed);
    }

    private void proceed() {
        while (!lifecycle.isClosing() && !sequencer.isSuspended()) {
            Runnable step = sequencer.nextStep();
            if (step != null) {
                guarded(step);
            } else {
                input.serveKept();
                if (!sequencer.isBusy() && !(input.size() == 0 && parts.answerDeferred())) {
                    break;
                }
            }
        }
        input.lookAhead();
        if (!isClosed()) {
            input.recount();
            output.reconsider();
            lifecycle.settle();
        }
    }

    @Override
    public void resume(Runnable step) {
        if (!isClosed()) {
            guarded(step);
            proceed();
        }
    }

    @Override
    public void blocked(boolean blocked) {
        clients.roster.countBlocked(blocked ? 1 : -1);
        if (!blocked) {
            // What it sent behind the block is timed from here, where Redis would begin to read it.
            readNanos = loop.readClock();
        }
        wake();
    }

    /** Looks at a client that holds a buffer or has left, and says whether it needs another look. */
    boolean tick(long now) {
        output.flushIfOverdue(now);

        output.checkLimit(now);
        lifecycle.tick(now);
        wakeIfWaiting();
        return !isClosed() && (input.size() + output.backlog() > 0 || lifecycle.hasLeft());
    }

    boolean isIdleSince(long nanos) {
        return readNanos - nanos < 0
                && output.isQuietSince(nanos)
                && input.isStarved()
                && !sequencer.isBusy()
                && !state.isListening();
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
        if (event instanceof ChannelInputShutdownEvent || event instanceof SslCloseCompletionEvent) {
            lifecycle.left();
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
        lifecycle.left();
        wake();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        if (cause instanceof IOException) {
            channel.close();
        } else if (cause instanceof DecoderException) {
            lifecycle.closeForLimit(CloseReason.TLS_ERROR, Failures.describe(cause));
        } else {
            fail(cause);
        }
    }

    private void fail(Throwable cause) {
        loop.errors.report("that closes client " + ClientInfo.describe(this), cause);
        close(CloseReason.INTERNAL_ERROR);
    }

    @Override
    public void reply(byte[] reply) {
        assert loop.isCurrent();
        if (reply.length > 0 && reply[0] == '-' && lastCommand >= 0) {
            usage.failed(lastCommand);
        }
        if (!state.muted) {
            output.reply(reply);
        }
    }

    @Override
    public PartialReply replyInParts() {
        return new ReplyParts(this);
    }

    @Override
    public void afterReplies(Runnable step) {
        if (output.isIdle()) {
            step.run();
        } else {
            output.afterOwed(await(step));
        }
    }

    @Override
    public void loginFailed(String user) {
        clients.roster.log.loginFailed(this, user);
    }

    @Override
    public void reset(ClientState next, Runnable step) {
        parts.end(await(() -> {
            identity.logOut();
            state = next;
            step.run();
        }));
    }

    @Override
    public Facts facts() {
        long now = loop.nanos();
        return new Facts(
                remote,
                channel,
                now - createdNanos,
                now - readNanos,
                usage.commands(),
                lastCommand,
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
        return deployment;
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
    public Pushes pushes() {
        return output;
    }

    @Override
    public void served(Statement statement, List<Statement> inner, boolean lost) {
        usage.served(statement, inner, readNanos, lost);
    }

    @Override
    public Suspension suspend() {
        return sequencer.suspend();
    }

    @Override
    public void then(Runnable step) {
        sequencer.then(step);
    }

    @Override
    public boolean unblock(@Nullable Reply error) {
        return sequencer.unblock(error);
    }

    @Override
    public void ifPermitted(Command command, Request request, Runnable task) {
        dispatcher.ifPermitted(command, request, task);
    }

    @Override
    public void execute(Command command, Request request) {
        dispatcher.execute(command, request);
    }

    @Override
    public void forward(Command command, Request request) {
        dispatcher.forward(command, request);
    }

    @Override
    public void send(Command command, Request request, @Nullable Function<Reply, byte[]> edit, Runnable sent) {
        forwarder.forward(command, request, edit, sent);
    }

    @Override
    public void send(Batch batch, Runnable sent) {
        forwarder.send(batch, sent);
    }

    @Override
    public @Nullable Lane lane() {
        return forwarder.laneOfRuns();
    }

    @Override
    public boolean wasRedirected() {
        return forwarder.routes.wasRedirected();
    }

    @Override
    public boolean logIn(Login login) {
        return identity.logIn(login, false);
    }

    @Override
    public void closeAfterReplies(CloseReason why) {
        lifecycle.closeAfterReplies(why);
    }

    @Override
    public void refuseAndClose(CloseReason why, String cause) {
        lifecycle.refuseAndClose(why, cause);
    }

    @Override
    public void close(CloseReason why) {
        lifecycle.close(why);
    }

    @Override
    public void lose() {
        lifecycle.lose(output.reserve(new PendingReply()));
    }

    @Override
    public long listenerChangesAtRead() {
        return dispatcher.listenerChangesAtRead();
    }

    @Override
    public boolean isIdle() {
        return output.isIdle();
    }

    @Override
    public boolean isGone() {
        return lifecycle.isClosing() || !channel.isActive();
    }

    @Override
    public boolean isCutOff() {
        return lifecycle.isCutOff();
    }

    @Override
    public boolean isClosed() {
        return lifecycle.isClosed();
    }
}
