package io.respool.upstream;

import io.netty.buffer.ByteBuf;
import io.respool.resp.ProtocolException;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * An exchange whose replies the proxy reads. Its callback always gets one reply per command: Redis's, or one whose
 * outcome says that it was not sent or was lost.
 */
public final class Call extends Exchange {
    private static final byte[] NOTHING = {};

    final byte[] request;
    private final Consumer<List<Reply>> callback;
    private byte[] replies = NOTHING;
    private int length;
    private BooleanSupplier cutOff = () -> false;

    /** Takes that many encoded commands in one array. */
    public Call(byte[] request, int commands, long arrivalNanos, Consumer<List<Reply>> callback) {
        this.request = request;
        this.callback = callback;
        prepare(commands, arrivalNanos);
    }

    public Call(List<byte[]> commands, Consumer<List<Reply>> callback) {
        this(Resp.concat(commands), commands.size(), System.nanoTime(), callback);
    }

    public static Call of(byte[] command, Consumer<Reply> callback) {
        return new Call(command, 1, System.nanoTime(), replies -> callback.accept(replies.get(0)));
    }

    /** For commands whose replies do not matter. */
    public static Call ignoring(byte[]... commands) {
        return new Call(List.of(commands), replies -> {});
    }

    /** Makes it a client's: it is dropped unsent once that client has lost an earlier command. */
    public Call unless(BooleanSupplier clientIsCutOff) {
        cutOff = clientIsCutOff;
        return this;
    }

    @Override
    protected boolean isCutOff() {
        return cutOff.getAsBoolean();
    }

    @Override
    protected void received(ByteBuf in, int index, int more) {
        if (more > replies.length - length) {
            int doubled = (int) Math.min(2L * replies.length, Integer.MAX_VALUE - 8);
            replies = Arrays.copyOf(replies, Math.max(Math.addExact(length, more), doubled));
        }
        in.getBytes(index, replies, length, more);
        length += more;
    }

    @Override
    protected void completed() {
        List<Reply> frames = frames();
        if (frames.size() == commands) {
            callback.accept(frames);
        } else {
            lost();
        }
    }

    /** The frames may not match the commands if a script split its reply. */
    private List<Reply> frames() {
        if (commands == 1) {
            return List.of(Reply.of(length == replies.length ? replies : Arrays.copyOf(replies, length)));
        }
        try {
            return Reply.split(replies, 0, length);
        } catch (ProtocolException e) {
            return List.of();
        }
    }

    @Override
    protected void notSent(Reply why) {
        callback.accept(Collections.nCopies(commands, why));
    }

    @Override
    protected void lost() {
        callback.accept(Collections.nCopies(commands, Reply.LOST));
    }
}
