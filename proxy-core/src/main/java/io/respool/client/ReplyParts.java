package io.respool.client;

import io.netty.buffer.Unpooled;
import io.respool.feature.PartialReply;

/** Keeps the current command's place in its client's order while a feature writes the reply in parts. */
final class ReplyParts implements PartialReply {
    private final Client client;
    private final PendingReply reply;
    private long bytes;

    ReplyParts(Client client) {
        this.client = client;
        reply = client.output.reserve(new PendingReply());
    }

    @Override
    public void add(byte[] part) {
        bytes += part.length;
        client.output.stream(reply, Unpooled.wrappedBuffer(part), 0, part.length, bytes);
    }

    @Override
    public void finish() {
        client.output.finish(reply);
        client.wakeIfWaiting();
    }

    @Override
    public void lose() {
        client.lifecycle.lose(reply);
    }
}
