package io.respool.net;

import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.channel.ServerChannel;
import io.netty.resolver.dns.DnsNameResolverBuilder;
import io.netty.util.concurrent.Ticker;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.List;

/** A socket implementation, and the event loops that go with it. */
public interface Transport {
    /** That many loops, on threads of that name. Each is also a {@link Turns}. */
    List<EventLoop> newLoops(int count, String name, Ticker clock);

    ServerChannel newListener(boolean unix);

    /** Lets other processes of the same user bind the listener's port. Call it before the bind. */
    void sharePort(ServerChannel listener);

    /**
     * Accepts, within this call, every connection in the kernel's queue, or under a flood as many as it can hold. Call
     * it on the listener's loop.
     */
    void acceptQueued(ServerChannel listener, int queueLength);

    /** As Redis does: probes after that much silence, and closes after three unanswered probes in as long again. */
    void keepAlive(Channel socket, Duration period);

    Channel newSocket(boolean unix);

    DnsNameResolverBuilder newResolver();

    SocketAddress unixAddress(String path);

    /** Whether a read is over, and its buffer free again, before the loop starts another. */
    boolean readsOneAtATime();

    String label();
}
