package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/**
 * An AUTH on a connection that has other commands in flight. From 7.2 on, Redis leaves a failed AUTH unanswered if it
 * has replies still to send, so a command that does nothing follows it. A first reply that is that command's means failure.
 */
final class AuthCall extends Exchange {
    private static final byte[] NAME = "\r\n$4\r\nAUTH\r\n".getBytes(Resp.BYTES);
    private static final Reply UNANSWERED =
            Reply.error("WRONGPASS invalid username-password pair or user is disabled.");

    final byte[] request;
    private final Consumer<Reply> callback;
    private byte[] first = {};
    private boolean answered;

    AuthCall(byte[] auth, byte[] noOp, Consumer<Reply> callback) {
        request = Resp.concat(List.of(auth, noOp));
        this.callback = callback;
        prepare(1, 0);
    }

    static boolean isAuth(byte[] command) {
        return command.length > 2 + NAME.length && Arrays.equals(command, 2, 2 + NAME.length, NAME, 0, NAME.length);
    }

    @Override
    protected void received(ByteBuf in, int index, int length) {
        if (!answered) {
            first = Arrays.copyOf(first, first.length + length);
            in.getBytes(index, first, first.length - length, length);
        }
    }

    @Override
    boolean expectsAnotherReply() {
        Reply reply = Reply.of(first);
        boolean another = !answered && !ServerQuirks.answersNoOp(reply);
        answered |= another;
        return another;
    }

    @Override
    protected boolean isCutOff() {
        return false;
    }

    @Override
    protected void completed() {
        callback.accept(answered ? Reply.of(first) : UNANSWERED);
    }

    @Override
    protected void notSent(Reply why) {
        callback.accept(why);
    }

    @Override
    protected void lost() {
        callback.accept(Reply.LOST);
    }
}
