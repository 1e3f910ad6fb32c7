package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.CompositeByteBuf;
import io.respool.activity.Activity;
import io.respool.activity.Trace;
import io.respool.command.Command;
import io.respool.command.CommandTable;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.feature.Deployment;
import io.respool.feature.Features;
import io.respool.feature.Peer;
import io.respool.metrics.CloseReason;
import io.respool.net.Loop;
import io.respool.resp.ProtocolException;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.RequestScanner;
import io.respool.resp.RequestScanner.Found;
import io.respool.resp.Resp;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/**
 * Turns one client's bytes into commands. Plain ones are gathered into runs without being copied out; the rest go to
 * the dispatcher. It keeps a buffer only while bytes are left over, and that grows with the bytes, not with what they
 * declare.
 */
final class Input implements LargeRequests.Sender {
    /** A client that cannot be served just now is read from until this much is waiting. */
    static final int PAUSE_BYTES = 64 * 1024;

    /** During an outage this much is read, since a client's going can be seen only behind all that it has sent. */
    private static final int OUTAGE_BYTES = 8 << 20;

    /** What the objects for one argument of a command that the proxy looks into may cost. */
    private static final int ARGUMENT_BYTES = 96;

    private static final int OWN_PART_BYTES = 16 * 1024;
    private static final int LONGEST_SAMPLE = 64 * 1024;

    /** The client, as far as it matters here. */
    interface Owner extends Peer {
        /** Whether its next command may start. */
        boolean mayServe();

        /** It holds a buffer, which has to be looked at with each tick. */
        void holdsBuffers();

        void wake();
    }

    private final Owner client;
    private final LoopClients shared;
    private final Deployment deployment;
    private final Loop loop;
    private final Lifecycle lifecycle;
    private final Sequencer sequencer;
    private final Identity identity;
    private final Forwarder forwarder;
    private final Dispatcher dispatcher;
    private final RequestScanner scanner;
    private final ReadAhead readAhead;
    private @Nullable CompositeByteBuf kept;
    private @Nullable Runnable refusal;

    /** Whether what is kept is only the start of a command. */
    private boolean starved = true;

    /** What the copy of the current command costs, if it is large. */
    private long commandBytes;

    private long receivedBytes;
    private long charged;
    private boolean scanning;
    private boolean discarding;

    Input(
            Owner client,
            LoopClients shared,
            Lifecycle lifecycle,
            Sequencer sequencer,
            Identity identity,
            Forwarder forwarder,
            Dispatcher dispatcher) {
        this.shared = shared;
        this.lifecycle = lifecycle;
        this.sequencer = sequencer;
        this.identity = identity;
        this.forwarder = forwarder;
        this.dispatcher = dispatcher;
        deployment = shared.deployment;
        loop = shared.loop;
        this.client = client;
        scanner = new RequestScanner(loop.requestWindow);
        readAhead = new ReadAhead(client, deployment);
    }

    @Override
    public Loop loop() {
        return loop;
    }

    @Override
    public boolean isSending() {
        return forwarder.isSendingLarge();
    }

    @Override
    public void wake() {
        client.wake();
    }

    @Override
    public int size() {
        return kept == null ? 0 : kept.readableBytes();
    }

    /** Whether the client should be read from. */
    boolean wantsMore() {
        if (size() < PAUSE_BYTES) {
            return true;
        }
        return starved
                ? shared.largeRequests.mayGrow(this)
                : size() < OUTAGE_BYTES && !loop.subledger.isTight() && forwarder.routes.areDelayed();
    }

    /** Brings the client's account up to date, and says whether the client may stay. */
    boolean recount() {
        commandBytes = scanning || sequencer.isBusy() ? commandBytes : 0;
        long change = (kept == null ? 0 : kept.capacity()) + commandBytes - charged;
        charged += change;
        return change == 0 || client.account().charge(change);
    }

    /** Whether it holds no whole command. */
    boolean isStarved() {
        return starved;
    }

    /** Borrows newly read bytes, and serves what it may of them. */
    void read(ByteBuf in) {
        if (discarding) {
            return;
        }
        starved = false;
        receivedBytes += in.readableBytes();
        if (kept == null && client.mayServe()) {
            scan(in);
        }
        if (in.isReadable() && !discarding) {
            if (kept == null) {
                kept = ByteBufAllocator.DEFAULT.compositeDirectBuffer(Integer.MAX_VALUE);
                client.holdsBuffers();
            }
            keep(kept, in);
            recount();
            serveKept();
        }
    }

    private void keep(CompositeByteBuf buffer, ByteBuf in) {
        int length = in.readableBytes();
        if (length < OWN_PART_BYTES) {
            buffer.writeBytes(in);
            return;
        }
        // Growing the composite instead would first fill the new room with zeros.
        ByteBuf part = length == in.capacity() && loop.mayKeep(in)
                ? in.readRetainedSlice(length)
                : buffer.alloc().directBuffer(length).writeBytes(in);
        buffer.capacity(buffer.writerIndex()).addComponent(true, part);
    }

    void serveKept() {
        CompositeByteBuf buffer = kept;
        if (buffer == null) {
            return;
        }
        if (!starved && client.mayServe()) {
            scan(buffer);
        }
        if (discarding || !buffer.isReadable()) {
            release();
        } else {
            buffer.discardReadComponents();
            checkSize(buffer.readableBytes());
        }
    }

    /** Call it once the client has gone as far as it can for now. */
    void lookAhead() {
        readAhead.review(kept, receivedBytes - size(), sequencer.isBusy() && !lifecycle.isClosing());
    }

    private boolean checkSize(long bytes) {
        long limit = deployment.settings().get(Settings.CLIENT_INPUT_LIMIT);
        long serverLimit = deployment.server().queryBufferBytes();
        if (bytes > Math.min(limit, serverLimit)) {
            String setting = limit < serverLimit ? "client-input-limit" : "Redis's client-query-buffer-limit";
            String cause = "the request is larger than " + setting;
            refuseRest(() -> lifecycle.refuseAndClose(CloseReason.INPUT_LIMIT, cause));
            client.unblock(Reply.of(Resp.ownError(cause)));
        }
        return !discarding;
    }

    /** Drops the input. The error that says so waits for the end of the commands that have begun. */
    private void refuseRest(Runnable refuse) {
        discard();
        refusal = refuse;
        client.wake();
    }

    /** Call it when no command is under way, and no answer is put off. */
    void sayWhyDropped() {
        if (refusal != null && !lifecycle.isClosing()) {
            refusal.run();
        }
    }

    private void scan(ByteBuf in) {
        scanning = true;
        loop.requestWindow.clear();
        try {
            identity.logInAsGuestEarly();
            if (in.readableBytes() > PAUSE_BYTES) {
                identity.awaitGuest();
            }
            while (!starved && !discarding && client.mayServe()) {
                Found found = gatherRun(in);
                if (found == Found.INCOMPLETE) {
                    starved = true;
                } else if (found != null) {
                    dispatch(in, found);
                    starved = !in.isReadable();
                }
            }
        } catch (ProtocolException e) {
            String cause = String.valueOf(e.getMessage());
            refuseRest(() -> lifecycle.refuseAndClose(
                    CloseReason.PROTOCOL_ERROR, Resp.error("ERR Protocol error: " + cause), Resp.printable(cause)));
        } finally {
            scanning = false;
        }
    }

    /** Forwards the plain commands at the front as one run. Returns what ended the run; null if it was only full. */
    private @Nullable Found gatherRun(ByteBuf in) {
        Server server = deployment.server();
        CommandTable table = server.commands();
        RequestScanner.Limits limits = server.limits();
        Activity activity = shared.activity;
        boolean authenticated = identity.mayBeAuthenticated();
        int toSee = dispatcher.traitsToSee();
        BitSet denied = shared.denied.of(deployment.settings(), table);
        Features features = deployment.features();
        int ofInterest = features.traitsToSee();
        int evenUnnamed = ofInterest == 0 ? 0 : features.traitsToSeeUnnamed();
        int room = Math.min(forwarder.room(), identity.burst());
        boolean byKey = deployment.router().routesByKey();
        int start = in.readerIndex();
        int end = start;
        Run run = null;
        try {
            for (int stop = start + PAUSE_BYTES; room > 0 && stop - end > 0; room--) {
                Found found = scanner.next(in, end, table, limits, authenticated);
                if (found != Found.CANONICAL) {
                    return found;
                }
                int id = scanner.name();
                int traits = table.get(id).traits();
                int length = scanner.end() - end;
                if ((traits & toSee) != 0
                        || denied.get(id)
                        || (length > PAUSE_BYTES && !fits(length))
                        || (byKey && scanner.firstOffset() == 0)
                        || ((traits & ofInterest) != 0
                                && ((traits & evenUnnamed) != 0
                                        || scanner.mayName(end, features.names, (traits & Command.NOT_ONE_KEY) != 0))
                                && isOfInterest(in, end, table.get(id)))) {
                    return found;
                }
                if (activity.count(id)) {
                    sample(in, end, table.get(id));
                }
                if (run == null) {
                    run = forwarder.newRun();
                }
                run.add(id, traits);
                if (run.trace.isOutrankedBy(table.get(id))) {
                    name(run.trace, table.get(id), in, end);
                }
                end += length;
                if (byKey) {
                    run.routeByKey(in, start, length, scanner.firstOffset(), scanner.firstLength());
                    send(run, in, start, end);
                    run = null;
                    start = end;
                }
            }
            return end == in.writerIndex() ? Found.INCOMPLETE : null;
        } finally {
            if (run != null) {
                send(run, in, start, end);
            }
        }
    }

    private void send(Run run, ByteBuf in, int start, int end) {
        in.readerIndex(end);
        forwarder.usage.counted(run.lastId(), run.size());
        identity.pay(run.size());
        if (in == kept) {
            // The run is charged for these bytes from now on.
            charged -= end - start;
            client.account().release(end - start);
        }
        forwarder.send(run, in, start, end - start);
    }

    private boolean isOfInterest(ByteBuf in, int start, Command command) {
        return scanner.end() - start > LONGEST_SAMPLE
                || deployment.features().needToSee(client, command, request(in, start, Found.CANONICAL));
    }

    private void name(Trace trace, Command command, ByteBuf in, int start) {
        if (Trace.needsRequest(command) && scanner.end() - start <= LONGEST_SAMPLE) {
            trace.nameAfter(command, request(in, start, Found.CANONICAL));
        } else {
            trace.nameAfter(
                    command,
                    loop.requestWindow,
                    in,
                    start + scanner.firstOffset(),
                    scanner.firstOffset() == 0 ? 0 : scanner.firstLength());
        }
    }

    private boolean fits(int length) {
        return length <= deployment.server().queryBufferBytes()
                && length <= deployment.settings().get(Settings.CLIENT_INPUT_LIMIT);
    }

    private void sample(ByteBuf in, int start, Command command) {
        if (scanner.end() - start > LONGEST_SAMPLE) {
            shared.activity.skipSample();
        } else {
            shared.activity.sample(client, command, request(in, start, Found.CANONICAL));
        }
    }

    private void dispatch(ByteBuf in, Found found) {
        int start = in.readerIndex();
        int length = scanner.end() - start;
        commandBytes = length <= OWN_PART_BYTES
                ? 0
                : 2L * length + (found == Found.INLINE ? 0 : (long) ARGUMENT_BYTES * scanner.arguments());
        if (length > OWN_PART_BYTES && !(checkSize(length) && recount())) {
            discard();
            return;
        }
        Request request = found == Found.NOTHING ? null : request(in, start, found);
        in.readerIndex(scanner.end());
        if (request != null && request.size() > 0) {
            CommandTable table = deployment.server().commands();
            Command command = found == Found.INLINE ? table.get(request) : table.get(scanner.name());
            readAhead.starting(command, request, receivedBytes - in.readableBytes(), identity.mayBeAuthenticated());
            dispatcher.accept(command, request);
        }
    }

    private Request request(ByteBuf in, int start, Found found) {
        return scanner.request(in, start, found, deployment.server().limits());
    }

    /** Drops what is kept, and all that comes later. */
    void discard() {
        discarding = true;
        if (!scanning) {
            release();
        }
    }

    private void release() {
        starved = true;
        if (kept != null) {
            kept.release();
            kept = null;
        }
    }
}
