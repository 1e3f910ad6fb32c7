package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.respool.command.Command;
import io.respool.memory.Account;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * An exchange whose replies the proxy reads. Its callback always gets one reply per command: Redis's, or one whose
 * outcome says that it was not sent or was lost.
 */
public final class Call extends Exchange {

    /** The time of arrival of a call that takes it from the lane or lease that it is given to. */
    private static final long NOT_YET = Long.MIN_VALUE;

    public final byte[] request;
    private final Consumer<List<Reply>> callback;
    private final HeldReplies held = new HeldReplies();
    private BooleanSupplier cutOff = () -> false;
    private BooleanSupplier abandoned = cutOff;
    private @Nullable Object sender;
    private LongPredicate payer = bytes -> true;
    /** Whether the relay has had no room for a part. */
    private boolean refused;

    private @Nullable ArraySplitter splitter;
    private @Nullable Relay relay;
    private boolean relaying;

    /** Takes that many encoded commands in one array. */
    public Call(byte[] request, int commands, long arrivalNanos, Consumer<List<Reply>> callback) {
        this.request = request;
        this.callback = callback;
        prepare(commands, arrivalNanos);
    }

    public Call(List<byte[]> commands, Consumer<List<Reply>> callback) {
        this(Resp.concat(commands), commands.size(), NOT_YET, callback);
    }

    public static Call of(byte[] command, Consumer<Reply> callback) {
        return new Call(command, 1, NOT_YET, replies -> callback.accept(replies.get(0)));
    }

    /** For commands whose replies do not matter. */
    public static Call ignoring(byte[]... commands) {
        return new Call(List.of(commands), replies -> {});
    }

    /** Marks it as one that {@linkplain Traits#POPS pops}. */
    public Call popping() {
        traits |= Traits.POPS;
        return this;
    }

    /** Has it dropped unsent once the test passes. */
    public Call unless(BooleanSupplier clientIsCutOff) {
        cutOff = clientIsCutOff;
        return this;
    }

    /** Has it dropped if the test passes while it waits for an outage or a pause to end. */
    public Call abandonedIf(BooleanSupplier clientHasLeft) {
        abandoned = clientHasLeft;
        return this;
    }

    /** Names the client in whose order it stands. */
    public Call from(@Nullable Object client) {
        sender = client;
        return this;
    }

    /**
     * Charges its replies to that account until the callback has returned. If the account refuses, the rest is skipped
     * and the call ends as lost.
     */
    public Call chargedTo(Account account) {
        return chargedTo(bytes -> {
            if (bytes > 0 && (has(Traits.PAUSABLE) || !has(Command.READS))) {
                account.setOnlyCopy(true);
            }
            return account.charge(bytes);
        });
    }

    /** The same, for a payer that is given each change in the bytes held, and answers as {@link Account#charge} does. */
    public Call chargedTo(LongPredicate newPayer) {
        payer = newPayer;
        return this;
    }

    /** Has an {@link ArraySplitter} give the elements of its last reply to those calls, which are never sent. */
    public Call splitAmong(List<Call> parts) {
        splitter = new ArraySplitter(this, parts);
        return this;
    }

    /**
     * Offers its last reply to that relay, if there is one. Once the relay has taken it, the callback gets an OK in its
     * place. Each earlier reply must be one line.
     */
    public Call relayedBy(@Nullable Relay taker) {
        relay = taker;
        return this;
    }

    @Override
    protected long backlog() {
        return relay == null ? 0 : relay.backlog();
    }

    @Override
    protected boolean hold(int bytes) {
        return payer.test(bytes);
    }

    @Override
    protected void letGo(long bytes) {
        boolean unused = payer.test(-bytes);
    }

    public void arrived(long now) {
        arrivalNanos = arrivalNanos == NOT_YET ? now : arrivalNanos;
    }

    @Override
    protected boolean isAbandoned() {
        return abandoned.getAsBoolean();
    }

    @Override
    public @Nullable Object sender() {
        return sender;
    }

    @Override
    protected boolean isCutOff() {
        return cutOff.getAsBoolean();
    }

    @Override
    protected void received(ByteBuf in, int index, int more) {
        if (splitter != null) {
            splitter.take(in.slice(index, more));
        } else if (relay != null && !refused && (relaying || handOver(relay, more))) {
            refused = !relay.add(ByteBufUtil.getBytes(in, index, more));
        } else {
            gather(in, index, more);
        }
    }

    /** Makes the offer whenever the array would have to grow, and says whether it was taken. */
    private boolean handOver(Relay taker, int more) {
        byte[] replies = held.bytes();
        if (more <= replies.length - held.length()) {
            return false;
        }
        int start = 0;
        for (int lines = commands - 1; lines > 0 && start < held.length(); ) {
            lines -= replies[start++] == '\n' ? 1 : 0;
        }
        relaying = taker.begin(replies, start, held.length());
        if (relaying) {
            byte[] standIn = Resp.concat(List.of(Arrays.copyOf(replies, start), Resp.OK));
            held.clear(payer);
            gather(Unpooled.wrappedBuffer(standIn), 0, standIn.length);
        }
        return relaying;
    }

    void gather(ByteBuf in, int index, int more) {
        held.add(in, index, more, payer);
    }

    @Override
    protected void completed() {
        List<Reply> frames = refused ? List.of() : held.split(commands);
        if (frames.size() == commands) {
            finish(frames);
        } else {
            lost();
        }
    }

    private void finish(List<Reply> outcomes) {
        try {
            callback.accept(outcomes);
        } finally {
            letGoOfReplies();
        }
    }

    void letGoOfReplies() {
        held.clear(payer);
        if (splitter != null) {
            splitter.end();
        }
    }

    @Override
    protected void notSent(Reply why) {
        callback.accept(Collections.nCopies(commands, why));
    }

    @Override
    protected void lost() {
        finish(Collections.nCopies(commands, Reply.LOST));
    }
}
