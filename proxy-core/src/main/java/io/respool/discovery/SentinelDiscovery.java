package io.respool.discovery;

import io.respool.config.Address;
import io.respool.config.UpstreamUrl;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.node.Node;
import io.respool.node.OwnConnection;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.route.Topology;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks every sentinel for the primary, on each of their events, every few seconds, and a few times a second while the
 * primary is down or silent. Sentinels learn of a failover
 * at different times, so the answer with the highest configuration epoch wins.
 */
final class SentinelDiscovery implements Discovery, OwnConnection.Listener {
    private static final Logger LOG = LoggerFactory.getLogger(SentinelDiscovery.class);
    private static final long URGENT_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** A poll is three commands. */
    private static final long CALM_NANOS = TimeUnit.SECONDS.toNanos(4);

    /** How long a higher epoch is remembered once no sentinel repeats it, in case they were all set up anew. */
    private static final long EPOCH_MEMORY_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final Router router;
    private final Upstreams upstreams;
    private final Members members;
    private final Set<Node> asking = new HashSet<>();
    private final Set<Node> askAgain = new HashSet<>();
    private List<Node> sentinels = List.of();
    private String name = "";
    private boolean tls;
    private boolean renew;
    private long epoch = -1;
    private long epochNanos;
    private long polledNanos;
    private @Nullable Node informant;

    SentinelDiscovery(Router router) {
        this.router = router;
        upstreams = router.upstreams();
        members = new Members(router);
        polledNanos = upstreams.homeLoop().nanos();
        router.nodes().listenToSentinels(this);
        upstreams.homeLoop().execute(() -> upstreams.homeLoop().startTicking(this::tick));
    }

    @Override
    public void follow(UpstreamUrl url) {
        sentinels.forEach(sentinel -> sentinel.retire(null, true));
        name = Resp.fromUnicode(url.primaryName());
        renew = tls != url.tls();
        tls = url.tls();
        epoch = -1;
        informant = null;
        sentinels = url.addresses().stream()
                .distinct()
                .map(address -> router.nodes().node(address, Endpoint.Role.SENTINEL))
                .toList();
        router.report("no sentinel has named the primary '" + Resp.printable(name) + "'");
        sentinels.forEach(this::ask);
    }

    @Override
    public void suspect(Node node) {
        sentinels.forEach(this::ask);
    }

    private void tick(long now) {
        boolean calm = router.isKnown()
                && informant != null
                && router.topology().firstPrimary().isUp()
                && router.topology().firstPrimary().condition().silentMillis() == 0;
        if (now - polledNanos > (calm ? CALM_NANOS : URGENT_NANOS)) {
            polledNanos = now;
            sentinels.forEach(this::ask);
        }
    }

    @Override
    public void ready(Node sentinel) {
        // The sentinel that leads a failover announces the promotion well before its +switch-master.
        for (String event : List.of("+switch-master", "+promoted-slave", "+sdown", "-sdown", "+slave")) {
            sentinel.control().send(Resp.command("SUBSCRIBE", event), ack -> {});
        }
    }

    @Override
    public boolean push(Node sentinel, Reply frame) {
        boolean event = frame.type() == '>' && frame.elements().get(0).text().equals("message");
        if (event) {
            ask(sentinel);
        }
        return event;
    }

    @Override
    public void lost(Node sentinel) {
        informant = informant == sentinel ? null : informant;
    }

    private void ask(Node sentinel) {
        if (!asking.add(sentinel)) {
            askAgain.add(sentinel);
            return;
        }
        List<byte[]> questions = List.of(
                Resp.command("SENTINEL", "MASTER", name),
                Resp.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name),
                Resp.command("SENTINEL", "REPLICAS", name));
        sentinel.control().send(questions, replies -> {
            asking.remove(sentinel);
            boolean again = askAgain.remove(sentinel);
            if (!sentinel.isRetired()) {
                answered(sentinel, replies.get(0), replies.get(1).elements(), replies.get(2));
                if (again) {
                    ask(sentinel);
                }
            }
        });
    }

    private void answered(Node sentinel, Reply state, List<Reply> hostAndPort, Reply replicas) {
        if (state.isError() || hostAndPort.size() != 2) {
            lost(sentinel);
            if (!state.isPassingError()) {
                String problem = "%s does not name the primary '%s': %s"
                        .formatted(sentinel, Resp.printable(name), Resp.printable(state.text()));
                router.report(problem);
                upstreams.log().warn("name " + sentinel, problem);
            }
            return;
        }
        Reply epochField = state.field("config-epoch");
        long theirs = epochField == null ? 0 : epochField.integer();
        long now = upstreams.homeLoop().nanos();
        boolean newer = theirs > epoch || now - epochNanos > EPOCH_MEMORY_NANOS;
        if (newer || theirs == epoch) {
            epoch = theirs;
            epochNanos = now;
            // Of the sentinels with the same epoch only one is followed, since their lists of replicas can differ.
            informant = newer || informant == null ? sentinel : informant;
        }
        if (informant == sentinel && theirs == epoch) {
            publish(
                    new Address(
                            hostAndPort.get(0).text(), (int) hostAndPort.get(1).integer()),
                    replicas);
        }
    }

    private void publish(Address primaryAddress, Reply described) {
        List<Node> departed = new ArrayList<>(renew ? members.takeAll() : List.of());
        renew = false;
        Node primary = members.get(primaryAddress, Endpoint.Role.PRIMARY);
        List<Node> replicas = new ArrayList<>();
        for (Reply replica : described.elements()) {
            Reply port = replica.field("port");
            Address address = new Address(replica.fieldText("ip"), port == null ? 0 : (int) port.integer());
            boolean healthy = replica.fieldText("flags").equals("slave")
                    && replica.fieldText("master-link-status").equals("ok")
                    && replica.fieldText("master-port").equals(Integer.toString(primaryAddress.port()));
            if (healthy && !address.equals(primaryAddress)) {
                replicas.add(members.get(address, Endpoint.Role.REPLICA));
            }
        }
        if (!primary.isOpened()) {
            LOG.atInfo()
                    .addKeyValue("pool", upstreams.settings().poolName())
                    .log("the primary of '{}' is {}", Resp.printable(name), primary);
        }
        primary.open();
        router.publish(Topology.of(primary, replicas));
        departed.addAll(members.takeDeparted());
        departed.forEach(node -> node.retire(node.role() == Endpoint.Role.PRIMARY ? primary : null, true));
    }
}
