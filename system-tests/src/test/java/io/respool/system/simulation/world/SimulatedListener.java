package io.respool.system.simulation.world;

import io.netty.channel.AbstractServerChannel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.DefaultChannelConfig;
import io.netty.channel.EventLoop;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.ArrayDeque;
import java.util.Queue;

/** A Netty server channel on a simulated port. */
final class SimulatedListener extends AbstractServerChannel {
    private final SimulatedPlatform platform;
    private final ChannelConfig config = new DefaultChannelConfig(this);
    private final Queue<Socket> backlog = new ArrayDeque<>();
    private final Runnable acceptor = this::acceptIfReading;

    private int port;
    private boolean open = true;

    SimulatedListener(SimulatedPlatform platform) {
        this.platform = platform;
    }

    private void acceptIfReading() {
        if (config.isAutoRead()) {
            acceptQueued();
        }
    }

    void acceptQueued() {
        for (Socket socket; (socket = backlog.poll()) != null; ) {
            pipeline().fireChannelRead(new SimulatedChannel(platform, this, socket));
        }
    }

    @Override
    protected void doBind(SocketAddress local) throws BindException {
        int wanted = ((InetSocketAddress) local).getPort();
        if (!platform.network.listen(wanted, this::queue)) {
            throw new BindException("Address already in use");
        }
        port = wanted;
    }

    private void queue(Socket socket) {
        backlog.add(socket);
        doBeginRead();
    }

    @Override
    protected void doBeginRead() {
        if (!backlog.isEmpty()) {
            ((SimulatedLoop) eventLoop()).signal(acceptor);
        }
    }

    @Override
    protected void doClose() {
        open = false;
        ((SimulatedLoop) eventLoop()).channels.remove(this);
        platform.network.unlisten(port);
        backlog.forEach(socket -> socket.close(true));
        backlog.clear();
    }

    @Override
    protected boolean isCompatible(EventLoop loop) {
        return loop instanceof SimulatedLoop;
    }

    @Override
    protected SocketAddress localAddress0() {
        return SimulatedChannel.address(port);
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
        return open && port != 0;
    }
}
