package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.activity.Trace;
import io.respool.command.Command;
import io.respool.command.CommandTable;
import io.respool.feature.Batch;
import io.respool.net.ByteQueue;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Redirects;
import io.respool.route.Slots;
import io.respool.stats.CloseReason;
import io.respool.upstream.Exchange;
import io.respool.upstream.Lane;
import io.respool.upstream.Node;
import io.respool.upstream.Session;
import io.respool.upstream.Traffic;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive commands of one client that go to one node as one copy and one queue entry, and whose replies stream back
 * the same way. Every command that a client has forwarded travels in one. A loop uses its runs again, so plain commands
 * make no objects.
 *
 * <p>A run that may be redirected keeps its bytes, and a {@link Screen} holds back a reply that may be the redirect.
 */
final class Run extends Exchange implements Redirects.Listener {
    private static final int LARGEST_KEPT = 1024;
    private static final int ACKNOWLEDGEMENT_BYTES = 128;

    final Trace trace = new Trace();

    private final PendingReply ownReply = new PendingReply(this);
    private final Screen screen = new Screen();

    private @Nullable Client owner;

    /** The commands whose replies the client gets as they are. */
    private char[] ids = new char[4];

    private int shown;
    private int size;
    private int traits;
    private int slot = Slots.NONE;
    private int requestBytes;
    private long arrivalNanos;
    private long replyBytes;
    private long currentReplyBytes;
    private int owedBefore;

    /** Its bytes, if it may have to be sent again: one plain command in the array, or else the list. */
    private byte[] keptPlain = {};

    private @Nullable List<byte[]> kept;
    private @Nullable Session keptSession;
    private @Nullable Redirects redirects;
    private boolean asking;

    private Function<List<Reply>, byte[]> merge = Run::unchanged;
    private @Nullable Assembly assembly;
    private int part;

    /** Gives an empty run to that client. */
    Run takenBy(Client client) {
        owner = client;
        return this;
    }

    Run emptied() {
        owner = null;
        trace.clear();
        shown = 0;
        size = 0;
        traits = 0;
        slot = Slots.NONE;
        keptPlain = keptPlain.length > LARGEST_KEPT ? new byte[0] : keptPlain;
        kept = null;
        keptSession = null;
        redirects = null;
        asking = false;
        merge = Run::unchanged;
        return this;
    }

    private static byte[] unchanged(List<Reply> replies) {
        return replies.get(0).bytes();
    }

    private Client client() {
        return Objects.requireNonNull(owner);
    }

    /** Adds a plain command. */
    void add(int commandId, int commandTraits) {
        if (shown == ids.length) {
            ids = Arrays.copyOf(ids, 4 * shown);
        }
        ids[shown++] = (char) commandId;
        size++;
        traits |= commandTraits;
    }

    /** Makes it a cluster's: keeps its one plain command, whose key is at that offset. */
    void routeByKey(ByteBuf in, int index, int length, int keyOffset, int keyLength) {
        keptPlain = keptPlain.length < length ? new byte[length] : keptPlain;
        client().loop.requestWindow.copy(in, index, keptPlain, length);
        slot = Slots.of(keptPlain, keyOffset, keyLength);
        keptSession = client().state.session();
    }

    /** Makes it carry a batch, which it keeps if it may be redirected. */
    void carry(Batch batch, boolean redirectable) {
        for (Command command : batch.shown()) {
            add(command.id(), 0);
        }
        ids[0] = shown == 0 ? (char) batch.statement().command().id() : ids[0];
        trace.nameAfter(batch.statement(), batch.inner());
        size = batch.commands().size();
        traits = batch.traits();
        slot = batch.slot();
        merge = batch.merge();
        kept = redirectable ? batch.commands() : null;
        keptSession = redirectable ? client().state.session() : null;
    }

    /** Makes its one reply that part of an assembly. It is then not used again. */
    void joinAssembly(Assembly whole, int index) {
        assembly = whole;
        part = index;
    }

    int slot() {
        return slot;
    }

    int size() {
        return size;
    }

    /** Those of its commands together. */
    int traits() {
        return traits;
    }

    int lastId() {
        return ids[Math.max(0, shown - 1)];
    }

    /** Takes its place in its client's order, as it is about to be sent for the first time. */
    void start(int bytes) {
        Client client = client();
        requestBytes = bytes;
        arrivalNanos = client.readNanos;
        client.account.charge(cost());
        if (assembly == null) {
            client.output.reserve(ownReply);
            client.usage.sent(trace, Math.max(1, shown), bytes, arrivalNanos);
        }
        expectReplies();
    }

    private long cost() {
        return keptSession == null ? requestBytes : 2L * requestBytes;
    }

    private PendingReply reply() {
        return assembly == null ? ownReply : assembly.reply;
    }

    private int sentCommands() {
        return asking ? size + 1 : size;
    }

    private void expectReplies() {
        prepare(sentCommands(), arrivalNanos);
        replyBytes = 0;
        currentReplyBytes = 0;
        owedBefore = sentCommands();
        if (isPlain()) {
            screen.open();
        } else if (shown == 0) {
            screen.gather();
        } else {
            screen.decide(sentCommands() - 1, sentCommands() - shown);
        }
    }

    /** Whether every reply goes to the client, whatever it is. */
    private boolean isPlain() {
        return keptSession == null && shown == size;
    }

    @Override
    protected void received(ByteBuf in, int index, int length) {
        Client client = client();
        replyBytes += length;
        markIfOnlyCopy(replyBytes);
        int from = index;
        if (!screen.isStreaming()) {
            from = screen.take(in, index, index + length, client.account);
            if (!screen.isStreaming()) {
                return;
            }
            if (!screen.isEmpty()) {
                ByteBuf statuses = screen.shownStatuses();
                client.output.stream(ownReply, statuses, 0, statuses.readableBytes(), 0);
                screen.clear(client.account);
            }
        }
        currentReplyBytes += length;
        client.output.stream(ownReply, in, from, index + length - from, currentReplyBytes);
        if (repliesOwed() != owedBefore) {
            owedBefore = repliesOwed();
            currentReplyBytes = 0;
        }
    }

    /** {@link Output} takes the mark off once the client has read everything. A mere acknowledgement earns none. */
    private void markIfOnlyCopy(long bytes) {
        if (bytes > (long) ACKNOWLEDGEMENT_BYTES * size && (traits & (Command.WRITES | Command.MAY_REPLICATE)) != 0) {
            client().account.setOnlyCopy(true);
        }
    }

    @Override
    protected long backlog() {
        return currentReplyBytes == 0
                ? 0
                : Math.min(currentReplyBytes, client().output.backlog());
    }

    @Override
    protected boolean hasSmallReplies(ByteBuf in, int index, int length) {
        CommandTable table = client().deployment.upstreams().server().commands();
        for (int i = 0; i < shown; i++) {
            if (!table.get(ids[i]).has(Command.SMALL_REPLY)) {
                return false;
            }
        }
        return shown == size && !GetOption.mayBeIn(in, index, length);
    }

    @Override
    protected void failed(int index) {
        if (isPlain()) {
            client().usage.failed(ids[index]);
        }
    }

    @Override
    protected void completed() {
        if (screen.isStreaming()) {
            Client client = client();
            end(false);
            client.output.finish(ownReply);
            client.wakeIfWaiting();
            return;
        }
        List<Reply> replies = screen.isRefused() ? List.of() : screen.replies(sentCommands());
        if (replies.isEmpty()) {
            lost();
        } else {
            resolve(replies.subList(sentCommands() - size, replies.size()));
        }
    }

    @Override
    protected void notSent(Reply why) {
        if (why.isNotSent(NotSent.WITHDRAWN)) {
            client().lifecycle.cutOff(CloseReason.CLIENT);
        }
        if (!isPlain()) {
            resolve(Collections.nCopies(size, why));
            return;
        }
        ByteBuf text = Unpooled.wrappedBuffer(why.bytes());
        for (int i = 0; i < size; i++) {
            failed(i);
            received(text, 0, why.length());
        }
        completed();
    }

    private void resolve(List<Reply> replies) {
        Client client = client();
        screen.clear(client.account);
        if (keptSession == null || !replies.get(size - 1).isError()) {
            answered(replies);
            return;
        }
        kept = kept == null ? List.of(Arrays.copyOf(keptPlain, requestBytes)) : kept;
        redirects = redirects == null
                ? new Redirects(client.deployment.router(), client.loop, keptSession, slot, traits, arrivalNanos)
                : redirects;
        redirects.resolve(replies, Resp.concat(kept), sentTo(), this);
    }

    @Override
    public void answered(List<Reply> replies) {
        if (replies.get(0).isLost()) {
            lost();
            return;
        }
        Node heir = assembly != null && replies.get(0).isNotSent(NotSent.NODE_LEFT) ? assembly.plan.heir(part) : null;
        if (heir != null) {
            inTurn(() -> resend(heir, false));
            return;
        }
        end(false);
        if (assembly == null) {
            client().answer(ownReply, lastId(), merge, replies);
        } else {
            assembly.add(part, replies.get(0));
        }
    }

    @Override
    public void inTurn(Runnable next) {
        client().forwarder.routes.resendInTurn(reply(), next);
    }

    @Override
    public void resend(Node node, boolean ask) {
        asking = ask;
        List<byte[]> commands = new ArrayList<>(ask ? List.of(Redirects.ASKING) : List.of());
        commands.addAll(Objects.requireNonNull(kept));
        expectReplies();
        addTo(
                node.data(client().loop).lane(Objects.requireNonNull(keptSession), Traffic.ORDINARY),
                commands,
                traits & ~Command.COALESCES);
    }

    /** Gives a lane its commands, copied once into memory that the socket can send from. */
    void addTo(Lane lane, List<byte[]> commands, int laneTraits) {
        int length = Resp.length(commands);
        ByteBuf bytes = ByteQueue.join(commands, length);
        try {
            lane.add(this, bytes, 0, length, laneTraits);
        } finally {
            bytes.release();
        }
    }

    @Override
    protected void lost() {
        Client client = client();
        screen.clear(client.account);
        end(true);
        if (assembly == null) {
            client.lifecycle.lose(ownReply);
        } else {
            client.lifecycle.cutOff(CloseReason.UPSTREAM_LOST);
            assembly.add(part, Reply.LOST);
        }
    }

    /** Counts it as no longer in flight. */
    private void end(boolean lost) {
        Client client = client();
        client.account.release(cost());
        client.forwarder.allowance.answered(size, requestBytes, replyBytes);
        if (assembly == null && lost) {
            client.usage.lost(trace, sentNanos(), sentTo());
        } else if (assembly == null) {
            // The low bits of the clock pick the command whose latency stands for the run.
            int timed = ids[shown <= 1 ? 0 : (int) (arrivalNanos >>> 8 & 0xFFFFFF) % shown];
            Node node = sentTo();
            client.usage.answered(trace, timed, replyBytes, sentNanos(), node);
            if (node != null) {
                client.loop.pacer.answered(client.loop.now() - sentNanos(), node.roundTripNanos());
            }
        }
    }

    @Override
    protected boolean isCutOff() {
        return client().isCutOff();
    }

    @Override
    protected boolean isAbandoned() {
        return client().lifecycle.hasLeft();
    }

    @Override
    protected Object sender() {
        return client();
    }

    @Override
    protected boolean hold(int bytes) {
        markIfOnlyCopy(bytes);
        return client().account.charge(bytes);
    }

    @Override
    protected void letGo(long bytes) {
        client().account.release(bytes);
    }
}
