package io.respool.discovery;

import io.respool.command.Server;
import io.respool.config.Address;
import io.respool.config.UpstreamUrl;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.net.Dialer;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.route.Router;
import io.respool.route.Topology;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One server. Its address may be a load balancer's, or a name that moves, and so come to lead to another server.
 *
 * <p>When the server says that it has become a replica, a probe connects to the address afresh. If that reaches a
 * primary, or the name has left the present server, every connection moves. Otherwise none is disturbed.
 */
final class StandaloneDiscovery implements Discovery {
    private static final long FIRST_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** The longest wait between probes while clients are being refused, and while none is. */
    private static final long REFUSED_WAIT_NANOS = TimeUnit.SECONDS.toNanos(1);

    private static final long IDLE_WAIT_NANOS = TimeUnit.SECONDS.toNanos(60);
    private static final long PROBE_NANOS = TimeUnit.SECONDS.toNanos(3);

    private final Router router;
    private final Upstreams upstreams;
    private final Loop home;
    private @Nullable Node probe;
    private boolean wasPrimary;
    private boolean refused;
    private boolean probedForRefusal;
    private boolean seemedPromoted;
    private long waitNanos;
    private long probedNanos;

    StandaloneDiscovery(Router router) {
        this.router = router;
        upstreams = router.upstreams();
        home = upstreams.homeLoop();
        probedNanos = home.nanos();
        home.execute(() -> home.startTicking(this::tick));
    }

    @Override
    public void follow(UpstreamUrl url) {
        wasPrimary = false;
        moveTo(url.addresses().get(0));
    }

    private void moveTo(Address address) {
        dismissProbe();
        refused = false;
        seemedPromoted = false;
        Node old = router.isKnown() ? router.topology().firstPrimary() : null;
        Node node = old == null
                ? router.nodes().node(address, Endpoint.Role.SINGLE)
                : router.nodes().successorOf(old, address);
        node.open();
        router.publish(Topology.of(node, List.of()));
        if (old != null) {
            old.retire(node, false);
        }
    }

    @Override
    public void suspect(Node node) {
        refused |= !node.isRetired();
        if (seemedPromoted && !node.isRetired()) {
            // If control is on a replica too, this is a new demotion, and its word counts again.
            node.control().send(node.roleQuestion(), role -> seemedPromoted &= !Endpoint.saysReplica(role));
        }
    }

    private void tick(long now) {
        if (!router.isKnown() || upstreams.isStopping()) {
            return;
        }
        Node node = router.topology().firstPrimary();
        Server server = upstreams.server();
        boolean described = server.hello() != null && node.control().isUp();
        wasPrimary |= described && !server.isReplica();
        boolean demoted = described && wasPrimary && server.isReplica();
        if (probe != null) {
            if (now - probedNanos > PROBE_NANOS) {
                probed(node, probe, Reply.LOST, Reply.LOST);
            }
        } else if (!refused && !demoted) {
            if (now - probedNanos > IDLE_WAIT_NANOS) {
                // The episode is over, and says nothing about the next.
                waitNanos = 0;
                probedForRefusal = false;
                seemedPromoted = false;
            }
        } else if (now - probedNanos >= (refused ? Math.min(waitNanos, REFUSED_WAIT_NANOS) : waitNanos)) {
            probedForRefusal = refused;
            refused = false;
            probedNanos = now;
            waitNanos = Math.min(Math.max(2 * waitNanos, FIRST_WAIT_NANOS), IDLE_WAIT_NANOS);
            Node sent = router.nodes().node(node.address(), Endpoint.Role.SEED);
            probe = sent;
            node.control().send(node.roleQuestion(), before -> {
                if (probe == sent) {
                    sent.control().send(node.roleQuestion(), answer -> probed(node, sent, before, answer));
                }
            });
        }
    }

    private void probed(Node node, Node sent, Reply before, Reply answer) {
        if (probe != sent) {
            return;
        }
        // With no login of its own, or no room in the budget, the proxy can find out only by moving.
        boolean noRoom = sent.problem().equals(Endpoint.UNTRIED)
                && !sent.condition().shortage().isEmpty();
        boolean blind = !node.control().isPrivileged() || noRoom;
        dismissProbe();
        seemedPromoted &= !Endpoint.saysReplica(answer);
        if (answer.isError() ? wasPrimary && blind : !Endpoint.saysReplica(answer)) {
            leaveUnlessPromoted(node, !before.isError() && !Endpoint.saysReplica(before));
        } else if (Dialer.isHostName(node.address())) {
            var lookup = upstreams.dialer().resolveAll(home, node.address());
            lookup.addListener(done -> {
                SocketAddress connected = node.connectedAddress();
                List<InetSocketAddress> found = lookup.getNow();
                if (found != null && connected != null && !found.contains(connected)) {
                    leave(node);
                }
            });
        }
    }

    /**
     * The primary that the probe found may be the present server, promoted again, so control is asked before the probe
     * and after it. Its word is taken until a client is refused again, since control may be the one link that has already
     * reconnected to another server.
     */
    private void leaveUnlessPromoted(Node node, boolean primaryBefore) {
        node.control().send(node.roleQuestion(), role -> {
            if (role.isLost() || role.isNotSent(NotSent.UNREACHABLE) || (primaryBefore && Endpoint.saysReplica(role))) {
                // Neither silence nor a demotion since the probe is a reason to close subscribers, so it asks again.
                refused |= !node.isRetired();
            } else if (role.isError() || Endpoint.saysReplica(role) || (seemedPromoted && probedForRefusal)) {
                leave(node);
            } else {
                // It answers the refusals so far, even one for which the next probe has already begun.
                seemedPromoted = true;
                refused = false;
                probedForRefusal = false;
            }
        });
    }

    private void leave(Node node) {
        if (!node.isRetired()) {
            upstreams.log().warn("read-only", node + " is read-only; connecting to that address afresh");
            moveTo(node.address());
        }
    }

    private void dismissProbe() {
        Node sent = probe;
        probe = null;
        if (sent != null) {
            sent.retire(null, true);
        }
    }
}
