package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.activity.Trace;
import io.respool.command.Command;
import io.respool.command.CommandTable;
import io.respool.feature.Batch;
import io.respool.lane.Lane;
import io.respool.link.Exchange;
import io.respool.link.Session;
import io.respool.metrics.CloseReason;
import io.respool.net.ByteQueue;
import io.respool.node.Node;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Redirects;
import io.respool.route.Slots;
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
 * <p>A run that may be redirected keeps its bytes, and a {@link RedirectBuffer} holds back a reply that may be the redirect.
 */
final class Run extends Exchange implements Redirects.Listener {
    private static final int LARGEST_KEPT = 1024;
    private static final int ACKNOWLEDGEMENT_BYTES = 128;

    final Trace trace = new Trace();

    private final PendingReply ownReply = new PendingReply(this);
    private final RedirectBuffer buffer = new RedirectBuffer();

    private @Nullable Forwarder owner;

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

    /** Gives an empty run to that client's forwarder. */
    Run takenBy(Forwarder sender) {
        owner = sender;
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

    private Forwarder via() {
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
        via().client.loop().requestWindow.copy(in, index, keptPlain, length);
        slot = Slots.of(keptPlain, keyOffset, keyLength);
        keptSession = via().client.state().session();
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
        keptSession = redirectable ? via().client.state().session() : null;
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
        Forwarder via = via();
        requestBytes = bytes;
        arrivalNanos = via.usage.readNanos;
        via.client.account().charge(cost());
        if (assembly == null) {
            via.output.reserve(ownReply);
            via.usage.sent(trace, Math.max(1, shown), bytes, arrivalNanos);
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
            buffer.open();
        } else if (shown == 0) {
            buffer.gather();
        } else {
            buffer.decide(sentCommands() - 1, sentCommands() - shown);
        }
    }

    /** Whether every reply goes to the client, whatever it is. */
    private boolean isPlain() {
        return keptSession == null && shown == size;
    }

    @Override
    protected void received(ByteBuf in, int index, int length) {
        Forwarder via = via();
        replyBytes += length;
        markIfOnlyCopy(replyBytes);
        int from = index;
        if (!buffer.isStreaming()) {
            from = buffer.take(in, index, index + length, via.client.account());
            if (!buffer.isStreaming()) {
                return;
            }
            if (!buffer.isEmpty()) {
                ByteBuf statuses = buffer.shownStatuses();
                via.output.stream(ownReply, statuses, 0, statuses.readableBytes(), 0);
                buffer.clear(via.client.account());
            }
        }
        currentReplyBytes += length;
        via.output.stream(ownReply, in, from, index + length - from, currentReplyBytes);
        if (repliesOwed() != owedBefore) {
            owedBefore = repliesOwed();
            currentReplyBytes = 0;
        }
    }

    /** {@link Output} takes the mark off once the client has read everything. A mere acknowledgement earns none. */
    private void markIfOnlyCopy(long bytes) {
        if (bytes > (long) ACKNOWLEDGEMENT_BYTES * size && (traits & (Command.WRITES | Command.MAY_REPLICATE)) != 0) {
            via().client.account().setOnlyCopy(true);
        }
    }

    @Override
    protected long backlog() {
        return currentReplyBytes == 0
                ? 0
                : Math.min(currentReplyBytes, via().output.backlog());
    }

    @Override
    protected boolean hasSmallReplies(ByteBuf in, int index, int length) {
        CommandTable table = via().router.upstreams().server().commands();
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
            via().usage.failed(ids[index]);
        }
    }

    @Override
    protected void completed() {
        if (buffer.isStreaming()) {
            Forwarder via = via();
            end(false);
            via.output.finish(ownReply);
            via.client.wakeIfWaiting();
            return;
        }
        List<Reply> replies = buffer.replies(sentCommands());
        if (replies.isEmpty()) {
            lost();
        } else {
            resolve(replies.subList(sentCommands() - size, replies.size()));
        }
    }

    @Override
    protected void notSent(Reply why) {
        if (why.isNotSent(NotSent.WITHDRAWN)) {
            via().lifecycle.cutOff(CloseReason.CLIENT);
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
        Forwarder via = via();
        buffer.clear(via.client.account());
        if (keptSession == null || !replies.get(size - 1).isError()) {
            answered(replies);
            return;
        }
        kept = kept == null ? List.of(Arrays.copyOf(keptPlain, requestBytes)) : kept;
        redirects = redirects == null
                ? new Redirects(via.router, via.client.loop(), keptSession, slot, traits, arrivalNanos)
                : redirects;
        redirects.resolve(replies, Resp.concat(kept), Node.of(this), this);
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
            via().answer(ownReply, lastId(), merge, replies);
        } else {
            assembly.add(part, replies.get(0));
        }
    }

    @Override
    public void inTurn(Runnable next) {
        via().routes.noteRedirect();
        via().output.whenFirst(reply(), next);
    }

    @Override
    public void resend(Node node, boolean ask) {
        asking = ask;
        List<byte[]> commands = new ArrayList<>(ask ? List.of(Redirects.ASKING) : List.of());
        commands.addAll(Objects.requireNonNull(kept));
        expectReplies();
        addTo(via().routes.detourTo(node, Objects.requireNonNull(keptSession)), commands, traits & ~Command.COALESCES);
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
        Forwarder via = via();
        buffer.clear(via.client.account());
        end(true);
        if (assembly == null) {
            via.output.lose(ownReply);
        } else {
            via.lifecycle.cutOff(CloseReason.UPSTREAM_LOST);
            assembly.add(part, Reply.LOST);
        }
    }

    /** Counts it as no longer in flight. */
    private void end(boolean lost) {
        Forwarder via = via();
        via.client.account().release(cost());
        via.answered(size, requestBytes, replyBytes);
        if (assembly == null && lost) {
            via.usage.lost(trace, sentNanos(), Node.of(this));
        } else if (assembly == null) {
            // The low bits of the clock pick the command whose latency stands for the run.
            int timed = ids[shown <= 1 ? 0 : (int) (arrivalNanos >>> 8 & 0xFFFFFF) % shown];
            Node node = Node.of(this);
            via.usage.answered(trace, timed, replyBytes, sentNanos(), node);
            if (node != null) {
                via.client.loop().pacer.answered(via.client.loop().now() - sentNanos(), node.roundTripNanos());
            }
        }
    }

    @Override
    protected boolean isCutOff() {
        return via().lifecycle.isCutOff();
    }

    @Override
    protected boolean isAbandoned() {
        return via().lifecycle.hasLeft();
    }

    @Override
    public Object sender() {
        return via();
    }

    @Override
    protected boolean hold(int bytes) {
        markIfOnlyCopy(bytes);
        return via().client.account().charge(bytes);
    }

    @Override
    protected void letGo(long bytes) {
        via().client.account().release(bytes);
    }
}
