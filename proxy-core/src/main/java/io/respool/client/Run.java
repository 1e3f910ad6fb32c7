package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.respool.upstream.Exchange;
import java.util.Arrays;

/**
 * Consecutive commands of one client that go to Redis as one copy and one queue entry, and whose replies come back the
 * same way. A client uses its runs again, so plain commands make no objects.
 */
final class Run extends Exchange {
    final Slot slot = new Slot();
    private final Client client;
    private char[] ids = new char[4];
    private int size;
    private int traits;
    private int requestBytes;
    private long arrivalNanos;
    private long replyBytes;
    private long currentReplyBytes;
    private int owedBefore;

    Run(Client client) {
        this.client = client;
    }

    void add(int commandId, int commandTraits) {
        if (size == ids.length) {
            ids = Arrays.copyOf(ids, 4 * size);
        }
        ids[size++] = (char) commandId;
        traits |= commandTraits;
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
        replyBytes += length;
        currentReplyBytes += length;
        client.output.stream(slot, in, index, length, currentReplyBytes);
        if (repliesOwed() != owedBefore) {
            owedBefore = repliesOwed();
            currentReplyBytes = 0;
        }
    }

    @Override
    protected void failed(int index) {
        client.loop.counters.errors[ids[index]]++;
    }

    @Override
    protected boolean isCutOff() {
        return client.isCutOff();
    }

    @Override
    protected void completed() {
        // The low bits of the clock pick the command whose latency stands for the run.
        client.worker.activity.answered(client, ids[(int) ((arrivalNanos >>> 8) % size)], size, arrivalNanos);
        client.forwarder.answered(size, requestBytes, replyBytes);
        if (client.output.finish(slot)) {
            size = 0;
            traits = 0;
            client.forwarder.recycle(this);
        }
        client.wakeIfWaiting();
    }

    @Override
    protected void lost() {
        client.forwarder.answered(size, requestBytes, 0);
        client.lose(slot);
    }
}
