package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.resp.Reply;
import io.respool.route.Delivery;
import io.respool.route.Slots;
import io.respool.upstream.Exchange;
import io.respool.upstream.Session;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive commands of one client that go to Redis as one copy and one queue entry, and whose replies come back the
 * same way. A worker uses its runs again, so plain commands make no objects.
 *
 * <p>In a cluster a run is one command. It keeps its bytes, and hands itself over to a {@link Delivery} if the reply is
 * an error, which may be a redirect.
 */
final class Run extends Exchange {
    private static final int LARGEST_KEPT = 1024;

    final PendingReply slot = new PendingReply(this);
    private @Nullable Client owner;
    private char[] ids = new char[4];
    private int size;
    private int traits;
    private int requestBytes;
    private long arrivalNanos;
    private long replyBytes;
    private long currentReplyBytes;
    private int owedBefore;
    private int hashSlot = Slots.NONE;
    private byte[] request = {};
    private @Nullable Session session;
    private @Nullable PendingReply error;

    /** Empties it for that client; null to keep none alive. */
    Run reset(@Nullable Client client) {
        owner = client;
        size = 0;
        traits = 0;
        hashSlot = Slots.NONE;
        session = null;
        error = null;
        request = request.length > LARGEST_KEPT ? new byte[0] : request;
        return this;
    }

    private Client client() {
        return Objects.requireNonNull(owner);
    }

    void add(int commandId, int commandTraits) {
        if (size == ids.length) {
            ids = Arrays.copyOf(ids, 4 * size);
        }
        ids[size++] = (char) commandId;
        traits |= commandTraits;
    }

    /** Makes it a cluster's: keeps its one command, whose key is at that offset. */
    void routeByKey(ByteBuf in, int index, int length, int keyOffset, int keyLength) {
        request = request.length < length ? new byte[length] : request;
        in.getBytes(index, request, 0, length);
        hashSlot = Slots.of(request, keyOffset, keyLength);
        session = client().state.session();
    }

    int hashSlot() {
        return hashSlot;
    }

    int size() {
        return size;
    }

    /** Those of its commands together. */
    int traits() {
        return traits;
    }

    int lastId() {
        return ids[size - 1];
    }

    void start(int bytes, long arrival) {
        prepare(size, arrival);
        requestBytes = bytes;
        arrivalNanos = arrival;
        replyBytes = 0;
        currentReplyBytes = 0;
        owedBefore = size;
    }

    @Override
    protected void received(ByteBuf in, int index, int length) {
        if (session != null && replyBytes == 0 && in.getByte(index) == '-') {
            error = new PendingReply();
        }
        replyBytes += length;
        if (error != null) {
            error.keep(in, index, length);
            return;
        }
        currentReplyBytes += length;
        client().output.stream(slot, in, index, length, currentReplyBytes);
        if (repliesOwed() != owedBefore) {
            owedBefore = repliesOwed();
            currentReplyBytes = 0;
        }
    }

    @Override
    protected void failed(int index) {
        if (session == null) {
            client().loop.counters.errors[ids[index]]++;
        }
    }

    @Override
    protected boolean isCutOff() {
        return client().isCutOff();
    }

    @Override
    protected void completed() {
        Client client = client();
        if (error != null && session != null) {
            handOver(Reply.of(Arrays.copyOf(error.early, error.earlyLength)), session);
            return;
        }
        // The low bits of the clock pick the command whose latency stands for the run.
        client.clients.activity.answered(
                client, ids[size == 1 ? 0 : (int) (arrivalNanos >>> 8 & 0xFFFFFF) % size], size, arrivalNanos);
        client.forwarder.allowance.answered(size, requestBytes, replyBytes);
        client.output.finish(slot);
        client.wakeIfWaiting();
    }

    private void handOver(Reply reply, Session sentAs) {
        Assembly assembly = new Assembly(
                client(), slot, ids[0], 1, replies -> replies.get(0).bytes());
        assembly.start();
        assembly.part(0, new Delivery.Parcel(hashSlot, Arrays.copyOf(request, requestBytes), 1, traits), sentAs)
                .accept(List.of(reply));
    }

    @Override
    protected void notSent(Reply why) {
        if (session != null) {
            handOver(why, session);
            return;
        }
        ByteBuf text = Unpooled.wrappedBuffer(why.bytes());
        for (int i = 0; i < size; i++) {
            failed(i);
            received(text, 0, why.length());
        }
        completed();
    }

    @Override
    protected void lost() {
        client().forwarder.allowance.answered(size, requestBytes, 0);
        client().lifecycle.lose(slot);
    }
}
