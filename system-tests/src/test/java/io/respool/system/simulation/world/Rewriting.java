package io.respool.system.simulation.world;

import io.respool.testkit.Quirk;
import io.respool.testkit.Rewriter;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.util.List;
import java.util.function.UnaryOperator;

/** A connection to Redis that never blocks, through which it seems to be a server with those quirks. */
final class Rewriting implements ByteChannel {
    private final ByteChannel redis;
    private final UnaryOperator<byte[]> requests;
    private final UnaryOperator<byte[]> replies;
    private final ByteBuffer piece = ByteBuffer.allocate(256 << 10);
    private ByteBuffer unwritten = ByteBuffer.allocate(0);
    private ByteBuffer unread = ByteBuffer.allocate(0);

    Rewriting(ByteChannel redis, List<Quirk> quirks) {
        this.redis = redis;
        Rewriter rewriter = new Rewriter(quirks);
        requests = Rewriter.ofPieces(rewriter::request);
        replies = Rewriter.ofPieces(rewriter::reply);
    }

    /** Whether Redis has yet to take some of what was written. */
    boolean hasUnwritten() {
        return unwritten.hasRemaining();
    }

    @Override
    public int write(ByteBuffer from) throws IOException {
        int count = from.remaining();
        byte[] more = requests.apply(take(from));
        unwritten = ByteBuffer.allocate(unwritten.remaining() + more.length)
                .put(unwritten)
                .put(more)
                .flip();
        redis.write(unwritten);
        return count;
    }

    @Override
    public int read(ByteBuffer into) throws IOException {
        if (hasUnwritten()) {
            redis.write(unwritten);
        }
        while (!unread.hasRemaining()) {
            int count = redis.read(piece.clear());
            if (count <= 0) {
                return count;
            }
            unread = ByteBuffer.wrap(replies.apply(take(piece.flip())));
        }
        int count = Math.min(into.remaining(), unread.remaining());
        into.put(unread.slice(unread.position(), count));
        unread.position(unread.position() + count);
        return count;
    }

    private static byte[] take(ByteBuffer from) {
        byte[] bytes = new byte[from.remaining()];
        from.get(bytes);
        return bytes;
    }

    @Override
    public boolean isOpen() {
        return redis.isOpen();
    }

    @Override
    public void close() throws IOException {
        redis.close();
    }
}
