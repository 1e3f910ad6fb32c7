package io.respool.bench.generator;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.respool.bench.measure.RunFailure;
import java.util.function.Consumer;

/** One client. Confined to its session's loop. */
final class Connection extends SimpleChannelInboundHandler<ByteBuf> {
    private final Channel channel;
    private final byte[] scratch;
    private final Consumer<Throwable> onFailure;
    private final ReplyChecker checker = new ReplyChecker();
    private boolean closing;

    Connection(Channel channel, byte[] scratch, Consumer<Throwable> onFailure) {
        this.channel = channel;
        this.scratch = scratch;
        this.onFailure = onFailure;
    }

    /** Runs the callback once all of the trip's replies have come and were right. */
    void send(Trip trip, Runnable then) {
        checker.expect(trip, then);
        if (trip.commands().length > 0) {
            channel.writeAndFlush(Unpooled.wrappedBuffer(trip.commands()), channel.voidPromise());
        }
    }

    void close() {
        closing = true;
        channel.close();
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf in) {
        while (in.isReadable()) {
            int length = Math.min(in.readableBytes(), scratch.length);
            in.readBytes(scratch, 0, length);
            checker.accept(scratch, length);
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        if (!closing) {
            onFailure.accept(new RunFailure("closed a connection"));
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        onFailure.accept(cause);
        close();
    }
}
