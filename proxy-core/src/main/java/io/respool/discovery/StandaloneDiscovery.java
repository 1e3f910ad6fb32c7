package io.respool.discovery;

import io.respool.command.Server;
import io.respool.config.Address;
import io.respool.config.UpstreamUrl;
import io.respool.net.Dialer;
import io.respool.route.Router;
import io.respool.route.Topology;
import io.respool.upstream.Node;
import io.respool.upstream.Upstreams;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * One server. If it is known by a host name and refuses a write as a replica, the proxy connects afresh: the name may
 * have moved, or a load balancer behind it may have. A replica that was never the primary is only left if its name moved.
 */
final class StandaloneDiscovery implements Discovery {
    private static final long LOOKUP_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(1000);

    private final Router router;
    private final Upstreams upstreams;
    private boolean wasPrimary;
    private long lookedUpNanos = System.nanoTime() - LOOKUP_INTERVAL_NANOS;

    StandaloneDiscovery(Router router) {
        this.router = router;
        upstreams = router.upstreams();
        upstreams
                .homeLoop()
                .execute(() -> upstreams.homeLoop().startTicking(now -> wasPrimary = wasPrimary || isPrimary()));
    }

    private boolean isPrimary() {
        Server server = upstreams.server();
        return server.hello() != null && !server.isReplica();
    }

    @Override
    public void follow(UpstreamUrl url) {
        wasPrimary = false;
        moveTo(url.addresses().get(0));
    }

    private void moveTo(Address address) {
        Node old = router.isKnown() ? router.topology().firstPrimary() : null;
        Node node = old == null ? upstreams.node(address, Node.Role.SINGLE) : upstreams.successorOf(old, address);
        node.open();
        router.publish(Topology.of(node, List.of()));
        if (old != null) {
            old.retire(node, false);
        }
    }

    @Override
    public void suspect(Node node) {
        long now = System.nanoTime();
        if (!Dialer.isHostName(node.address()) || now - lookedUpNanos < LOOKUP_INTERVAL_NANOS) {
            return;
        }
        lookedUpNanos = now;
        var lookup = upstreams.dialer().resolveAll(upstreams.homeLoop(), node.address());
        lookup.addListener(done -> {
            SocketAddress connected = node.connectedAddress();
            List<InetSocketAddress> found = lookup.getNow();
            if (found != null && connected != null && (wasPrimary || !found.contains(connected)) && !node.isRetired()) {
                upstreams.log().warn("read-only", node + " is read-only; connecting to that name afresh");
                moveTo(node.address());
            }
        });
    }
}
