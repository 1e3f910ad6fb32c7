package io.respool.discovery;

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
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One server. If it turns read-only and its name now leads elsewhere, the proxy follows the name. */
final class StandaloneDiscovery implements Discovery {
    private static final Logger LOG = LoggerFactory.getLogger(StandaloneDiscovery.class);
    private static final long LOOKUP_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

    private final Router router;
    private final Upstreams upstreams;
    private long lookedUpNanos = System.nanoTime() - LOOKUP_INTERVAL_NANOS;

    StandaloneDiscovery(Router router) {
        this.router = router;
        upstreams = router.upstreams();
    }

    @Override
    public void follow(UpstreamUrl url) {
        moveTo(url.addresses().get(0), false);
    }

    private void moveTo(Address address, boolean deposed) {
        Node old = router.isKnown() ? router.topology().home() : null;
        Node node = old == null ? upstreams.node(address, Node.Role.SINGLE) : upstreams.successorOf(old, address);
        node.open();
        router.publish(Topology.of(node, List.of()));
        if (old != null) {
            old.retire(node, deposed);
        }
    }

    @Override
    public void suspect(Node node) {
        long now = System.nanoTime();
        if (!Dialer.isHostName(node.address()) || now - lookedUpNanos < LOOKUP_INTERVAL_NANOS) {
            return;
        }
        lookedUpNanos = now;
        var lookup = upstreams.dialer().resolveAll(upstreams.hub(), node.address());
        lookup.addListener(done -> {
            SocketAddress connected = node.connectedAddress();
            List<InetSocketAddress> found = lookup.getNow();
            if (found != null && connected != null && !found.contains(connected) && !node.isRetired()) {
                LOG.info(
                        "{} is read-only and its name now leads to {}; moving there",
                        node,
                        found.get(0).getAddress());
                moveTo(node.address(), true);
            }
        });
    }
}
