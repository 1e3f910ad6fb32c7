package io.respool.testkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.SocketChannel;
import io.respool.testkit.FaultyLink.Direction;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.TimeUnit;

/**
 * One connection through a {@link FaultyLink}.
 *
 * <p>A cut ends the server's side first and the client's once the server has closed, so a client that reconnects at
 * once does not race the server's bookkeeping. A silenced connection swallows bytes and closes in both directions, as
 * a dead route does: each side stays open until its own end closes it.
 */
public final class LinkConnection {
    private static final int MOST_BYTES_IN_TRANSIT = 4 << 20;

    private final FaultyLink link;
    private final SocketChannel client;
    private final SocketChannel server;
    private final Pipe toServer;
    private final Pipe toClient;
    private volatile boolean silenced;
    private volatile boolean cut;

    private LinkConnection(FaultyLink link, SocketChannel client, SocketChannel server) {
        this.link = link;
        this.client = client;
        this.server = server;
        toServer = new Pipe(Direction.TO_SERVER, client, server);
        toClient = new Pipe(Direction.TO_CLIENT, server, client);
    }

    static void join(FaultyLink link, SocketChannel client, SocketChannel server) {
        LinkConnection connection = new LinkConnection(link, client, server);
        client.pipeline().addLast(connection.toServer);
        server.pipeline().addLast(connection.toClient);
        server.closeFuture().addListener(closed -> connection.serverClosed());
    }

    public void cut() {
        link.run(this::cutNow);
    }

    public void silence() {
        link.run(this::silenceNow);
    }

    /** Cuts the connection once exactly that many more bytes have gone that way. */
    public void cutAfter(Direction direction, long bytes) {
        link.run(() -> pipe(direction).arm(bytes, this::cutNow));
    }

    /** Silences the connection once exactly that many more bytes have gone that way. */
    public void silenceAfter(Direction direction, long bytes) {
        link.run(() -> pipe(direction).arm(bytes, this::silenceNow));
    }

    public boolean isSilenced() {
        return silenced;
    }

    /** Whether a cut or a silence has struck. */
    public boolean isBroken() {
        return cut || silenced;
    }

    /** The port that the server sees this connection come from. */
    public int sourcePort() {
        return server.localAddress().getPort();
    }

    private Pipe pipe(Direction direction) {
        return direction == Direction.TO_SERVER ? toServer : toClient;
    }

    private void cutNow() {
        cut = true;
        swallow();
        if (server.isOpen()) {
            toServer.afterWrites(server::shutdownOutput);
        } else {
            client.close();
        }
    }

    private void silenceNow() {
        silenced = true;
        swallow();
    }

    private void swallow() {
        toServer.discard();
        toClient.discard();
    }

    private void serverClosed() {
        link.closed(this);
        if (cut) {
            toClient.afterWrites(client::close);
        } else if (!silenced) {
            toClient.send(0, () -> toClient.afterWrites(client::close));
        }
    }

    private record Step(long dueNanos, Runnable action) {}

    /** One direction: reads from one socket and writes to the other when the link's delay and rate allow. */
    private final class Pipe extends SimpleChannelInboundHandler<ByteBuf> {
        private final Direction direction;
        private final SocketChannel from;
        private final SocketChannel to;
        private final Queue<Step> waiting = new ArrayDeque<>();
        private long wireFreeNanos = System.nanoTime();
        private long inTransit;
        private long bytesToFault = Long.MAX_VALUE;
        private Runnable fault = () -> {};

        Pipe(Direction direction, SocketChannel from, SocketChannel to) {
            this.direction = direction;
            this.from = from;
            this.to = to;
        }

        void arm(long bytes, Runnable action) {
            bytesToFault = bytes;
            fault = action;
        }

        void discard() {
            waiting.clear();
            from.config().setAutoRead(true);
        }

        void afterWrites(Runnable action) {
            to.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(written -> action.run());
        }

        @Override
        public void channelActive(ChannelHandlerContext context) {
            if (from == server) {
                link.opened(LinkConnection.this);
                client.config().setAutoRead(true);
            }
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf chunk) {
            if (!isBroken()) {
                byte[] bytes = link.rewriter.apply(direction, ByteBufUtil.getBytes(chunk));
                account(bytes.length);
                send(bytes.length, () -> deliver(bytes));
            }
        }

        @Override
        public void userEventTriggered(ChannelHandlerContext context, Object event) {
            if (event instanceof ChannelInputShutdownEvent) {
                if (from == server || isBroken()) {
                    from.close();
                } else {
                    send(0, () -> afterWrites(server::shutdownOutput));
                }
            }
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            if (from == client && !isBroken()) {
                send(0, () -> afterWrites(server::close));
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            from.close();
        }

        void send(int size, Runnable action) {
            long now = System.nanoTime();
            long rate = link.bytesPerSecond;
            wireFreeNanos = rate == 0 ? now : Math.max(wireFreeNanos, now) + size * 1_000_000_000L / rate;
            waiting.add(new Step(wireFreeNanos + link.delayNanos, action));
            if (waiting.size() == 1) {
                runDueSteps();
            }
        }

        private void runDueSteps() {
            for (Step step = waiting.peek(); step != null; step = waiting.peek()) {
                long early = step.dueNanos() - System.nanoTime();
                if (early > 0) {
                    from.eventLoop().schedule(this::runDueSteps, early, TimeUnit.NANOSECONDS);
                    return;
                }
                waiting.remove().action().run();
            }
        }

        private void deliver(byte[] bytes) {
            int passing = (int) Math.min(bytes.length, bytesToFault);
            bytesToFault -= passing;
            to.writeAndFlush(Unpooled.wrappedBuffer(passing == bytes.length ? bytes : Arrays.copyOf(bytes, passing)))
                    .addListener(written -> {
                        account(-bytes.length);
                        if (!written.isSuccess() && to == client) {
                            client.close();
                        }
                    });
            if (bytesToFault == 0) {
                fault.run();
            }
        }

        private void account(int bytes) {
            inTransit += bytes;
            from.config().setAutoRead(isBroken() || inTransit < MOST_BYTES_IN_TRANSIT);
        }
    }
}
