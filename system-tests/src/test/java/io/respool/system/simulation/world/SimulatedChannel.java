package io.respool.system.simulation.world;

import io.netty.buffer.ByteBuf;
import io.netty.channel.AbstractChannel;
import io.netty.channel.Channel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelMetadata;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultChannelConfig;
import io.netty.channel.EventLoop;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.DuplexChannel;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.util.concurrent.TimeUnit;

/** A Netty channel on a simulated socket. It reads, writes and ends as Netty's own TCP channels do. */
final class SimulatedChannel extends AbstractChannel implements DuplexChannel {
    private static final ChannelMetadata METADATA = new ChannelMetadata(false, 16);

    private final SimulatedPlatform platform;
    private final Runnable reader = this::readNow;
    private final Runnable writer = this::writeNow;
    private final ChannelConfig config = new DefaultChannelConfig(this) {
        @Override
        public <T> boolean setOption(ChannelOption<T> option, T value) {
            halfCloses |= option == ChannelOption.ALLOW_HALF_CLOSURE;
            super.setOption(option, value);
            return true;
        }
    };

    private Socket socket;
    private ChannelPromise connecting;
    private boolean open = true;
    private boolean halfCloses;
    private boolean inputShut;

    /** @param accepted null for a channel that will connect */
    SimulatedChannel(SimulatedPlatform platform, Channel listener, Socket accepted) {
        super(listener);
        this.platform = platform;
        socket = accepted;
    }

    static InetSocketAddress address(int port) {
        return new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    }

    private void writeNow() {
        unsafe().flush();
    }

    private SimulatedLoop loop() {
        return (SimulatedLoop) eventLoop();
    }

    @Override
    protected AbstractUnsafe newUnsafe() {
        return new AbstractUnsafe() {
            @Override
            public void connect(SocketAddress remote, SocketAddress local, ChannelPromise promise) {
                connecting = promise;
                long roundTrip = 2L * platform.upstream.latencyMicros();
                loop().schedule(() -> finishConnect((InetSocketAddress) remote), roundTrip, TimeUnit.MICROSECONDS);
            }
        };
    }

    private void finishConnect(InetSocketAddress remote) {
        socket = open ? platform.network.connect(remote.getPort(), platform.upstream, "the proxy") : null;
        if (socket == null) {
            connecting.tryFailure(new ConnectException("Connection refused"));
            close();
        } else {
            platform.dialled.add(socket);
            connecting.trySuccess();
            pipeline().fireChannelActive();
        }
    }

    @Override
    protected void doBeginRead() {
        if (!open) {
            return;
        }
        socket.in.onReadable = () -> loop().signal(reader);
        socket.out.onWritable = () -> loop().signal(writer);
        if (socket.in.isReadable() && !inputShut) {
            loop().signal(reader);
        }
    }

    @SuppressWarnings("deprecation") // Netty gives channels no other handle.
    private void readNow() {
        if (!open || inputShut || !socket.in.isReadable()) {
            return;
        }
        // As with epoll, the peer's close is seen even while the channel does not read.
        if (config.isAutoRead() || socket.in.isEnding()) {
            RecvByteBufAllocator.Handle sizes = unsafe().recvBufAllocHandle();
            sizes.reset(config);
            while (open && socket.in.hasBytes()) {
                ByteBuf buffer = sizes.allocate(alloc());
                sizes.attemptedBytesRead(buffer.writableBytes());
                sizes.lastBytesRead(socket.in.read(piece -> {
                    int part = Math.min(piece.remaining(), buffer.writableBytes());
                    buffer.writeBytes(piece.slice(piece.position(), part));
                    piece.position(piece.position() + part);
                }));
                sizes.incMessagesRead(1);
                pipeline().fireChannelRead(buffer);
                if (!sizes.continueReading() && !socket.in.isEnding()) {
                    break;
                }
            }
            sizes.readComplete();
            pipeline().fireChannelReadComplete();
            if (open) {
                noteEnd();
            }
        }
    }

    private void noteEnd() {
        Pipe.End end = socket.in.end();
        if (end == Pipe.End.NOT_YET) {
            return;
        }
        inputShut = true;
        if (end == Pipe.End.RESET) {
            pipeline().fireExceptionCaught(new IOException("Connection reset by peer"));
        }
        if (halfCloses && open) {
            pipeline().fireUserEventTriggered(ChannelInputShutdownEvent.INSTANCE);
        } else {
            close();
        }
    }

    @Override
    protected void doWrite(ChannelOutboundBuffer queue) throws IOException {
        if (socket.isBroken() || socket.isOutputShut()) {
            throw new IOException("Broken pipe");
        }
        do {
            ByteBuffer[] parts = queue.nioBuffers(1024, Math.max(1, socket.out.room()));
            ByteBuffer all = ByteBuffer.allocate((int) Math.min(queue.nioBufferSize(), socket.out.room()));
            for (int i = 0; i < queue.nioBufferCount(); i++) {
                Pipe.move(parts[i], all);
            }
            socket.write(all.flip(), true);
            queue.removeBytes(all.limit());
        } while (open && !queue.isEmpty() && socket.out.room() > 0);
    }

    @Override
    protected void doClose() {
        open = false;
        loop().channels.remove(this);
        if (connecting != null) {
            connecting.tryFailure(new ClosedChannelException());
        }
        if (socket != null) {
            socket.close(false);
        }
    }

    @Override
    protected void doDisconnect() {
        doClose();
    }

    @Override
    protected void doBind(SocketAddress local) {
        throw new UnsupportedOperationException();
    }

    @Override
    protected void doShutdownOutput() {
        socket.shutdownOutput();
    }

    @Override
    public ChannelFuture shutdownOutput() {
        return shutdownOutput(newPromise());
    }

    @Override
    public ChannelFuture shutdownOutput(ChannelPromise promise) {
        ((AbstractUnsafe) unsafe()).shutdownOutput(promise);
        return promise;
    }

    @Override
    public boolean isOutputShutdown() {
        return !isActive() || socket.isOutputShut();
    }

    @Override
    public boolean isInputShutdown() {
        return !isActive() || inputShut;
    }

    @Override
    public boolean isShutdown() {
        return isInputShutdown() && isOutputShutdown();
    }

    @Override
    public ChannelFuture shutdownInput() {
        throw new UnsupportedOperationException();
    }

    @Override
    public ChannelFuture shutdownInput(ChannelPromise promise) {
        return shutdownInput();
    }

    @Override
    public ChannelFuture shutdown() {
        return shutdownInput();
    }

    @Override
    public ChannelFuture shutdown(ChannelPromise promise) {
        return shutdownInput();
    }

    @Override
    protected boolean isCompatible(EventLoop loop) {
        return loop instanceof SimulatedLoop;
    }

    @Override
    protected SocketAddress localAddress0() {
        return socket == null ? null : address(socket.localPort);
    }

    @Override
    protected SocketAddress remoteAddress0() {
        return socket == null ? null : address(socket.remotePort);
    }

    @Override
    public ChannelConfig config() {
        return config;
    }

    @Override
    public boolean isOpen() {
        return open;
    }

    @Override
    public boolean isActive() {
        return open && socket != null;
    }

    @Override
    public ChannelMetadata metadata() {
        return METADATA;
    }
}
