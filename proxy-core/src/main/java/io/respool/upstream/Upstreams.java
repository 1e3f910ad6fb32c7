package io.respool.upstream;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.util.concurrent.Future;
import io.respool.command.Server;
import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl;
import io.respool.net.Dialer;
import io.respool.net.Loop;
import io.respool.net.RepeatLog;
import io.respool.net.Tls;
import io.respool.resp.Reply;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What all connections to Redis have in common: the settings, the proxy's login, the budgets and what is known of the
 * server. Thread-safe.
 */
public final class Upstreams {
    private static final long REFUSALS_NANOS = TimeUnit.SECONDS.toNanos(3);

    final AtomicInteger writePauses = new AtomicInteger();
    private final List<Loop> loops;
    private final Loop home;
    private final Dialer dialer;
    private final boolean cluster;
    private final boolean servesClients;
    private final String instance = InstanceName.next();
    private final RepeatLog log;
    private final Budgets budgets;
    private final Set<Node> nodes = ConcurrentHashMap.newKeySet();
    private final Set<Node> retiring = ConcurrentHashMap.newKeySet();
    private final Map<Budget.Use, OwnConnection.Listener> listeners = new EnumMap<>(Budget.Use.class);
    private OwnConnection.@Nullable Listener sentinelListener;
    private Consumer<Node> suspicion = node -> {};

    private volatile Settings settings;
    private volatile Tls tls;
    private volatile Map<Address, String> announcedNames = Map.of();
    private volatile Credentials configured;
    private volatile @Nullable Credentials adopted;
    private volatile Credentials sentinel;
    private volatile long timeoutNanos;
    private volatile long waitNanos;
    private volatile boolean coalescesReads;
    private volatile boolean readsReplicas;
    private volatile Server server = Server.unknown();
    private volatile @Nullable Reply helloRefusal;
    private volatile long refusalsUntilNanos;
    private volatile boolean paused;
    private volatile boolean refusing;
    private volatile boolean stopping;

    /**
     * @param loops those that serve clients
     * @param home runs every connection that is not for data; it need not be one of the loops
     * @param servesClients false to open no data connection, as for a check beside a running proxy
     */
    public Upstreams(Settings settings, Tls tls, List<Loop> loops, Loop home, Dialer dialer, boolean servesClients) {
        this.home = home;
        log = new RepeatLog(settings.poolName(), home::nanos);
        budgets = new Budgets(settings.get(Settings.BUDGET), Settings.RESERVED_CONNECTIONS + loops.size());
        this.servesClients = servesClients;
        this.loops = loops;
        this.dialer = dialer;
        refusalsUntilNanos = homeLoop().nanos();
        cluster = settings.get(Settings.UPSTREAM).mode() == UpstreamUrl.Mode.CLUSTER;
        apply(settings, tls);
    }

    /** Takes new settings, opening or retiring connections to match. */
    public void apply(Settings next, Tls nextTls) {
        UpstreamUrl url = next.get(Settings.UPSTREAM);
        settings = next;
        tls = nextTls;
        configured = Credentials.fromSettings(url.user(), url.password());
        sentinel = Credentials.fromSettings(
                next.get(Settings.SENTINEL_USER),
                next.get(Settings.SENTINEL_PASSWORD).orElse(null));
        timeoutNanos = next.get(Settings.TIMEOUT).toNanos();
        waitNanos = next.waitTimeout().toNanos();
        coalescesReads = next.get(Settings.COALESCE_READS);
        readsReplicas = next.get(Settings.REPLICA_READS);
        budgets.limitTo(next.get(Settings.BUDGET));
        nodes.forEach(Node::adjust);
    }

    /** Opens no link until an earlier pool of the same name has closed its own. Call it before any node opens. */
    public void succeed(Upstreams namesake, CompletionStage<Void> disconnected) {
        budgets.awaitNamesake();
        disconnected.thenRun(() -> budgets.inherit(namesake.budgets.ghosts()));
    }

    /** Sets who hears from connections of that use. Call it before any node opens. */
    public void listen(Budget.Use use, OwnConnection.Listener listener) {
        listeners.put(use, listener);
    }

    public void listenToSentinels(OwnConnection.Listener listener) {
        sentinelListener = listener;
    }

    /** Sets who is told, on the home loop, of a node that answers as if it had another role. */
    public void onSuspicion(Consumer<Node> listener) {
        suspicion = listener;
    }

    /** A node that connects when it is opened or used. Nodes at one address share one budget. */
    public Node node(Address address, Node.Role role) {
        return add(new Node(this, address, role, budgets.of(address)));
    }

    /**
     * A seed at an address that may lead to any of the nodes. Its connection counts in the budget of each.
     *
     * @param urgent whether it may connect even though a node has no room
     */
    public Node stranger(Address address, BooleanSupplier urgent) {
        return add(new Node(this, address, Node.Role.SEED, budgets.ofStranger(urgent)));
    }

    private Node add(Node node) {
        nodes.add(node);
        return node;
    }

    /** A node in another's place and within its budget, since two names may lead to one server. */
    public Node successorOf(Node old, Address address) {
        budgets.rename(old.address(), address);
        return node(address, old.role());
    }

    void forget(Node node) {
        nodes.remove(node);
        retiring.add(node);
        homeLoop().after(2 * timeoutNanos, () -> retiring.remove(node));
        // The ghosts of a pool that stops may be a successor's to kill.
        budgets.forget(budget -> !stopping && nodes.stream().noneMatch(live -> live.budget == budget));
    }

    public List<Node> nodes() {
        return List.copyOf(nodes);
    }

    public int nodeCount() {
        return nodes.size();
    }

    /** The connections open now, to all servers. */
    public int connections() {
        return budgets.total();
    }

    /** The most connections that were ever open at once to one server. */
    public int peak() {
        return budgets.peak();
    }

    public Settings settings() {
        return settings;
    }

    public Tls tls() {
        return tls;
    }

    /** Whether some node is known to have paused writes. */
    public boolean hasWritePause() {
        return writePauses.get() > 0;
    }

    public List<Loop> loops() {
        return loops;
    }

    public Loop homeLoop() {
        return home;
    }

    public Dialer dialer() {
        return dialer;
    }

    /** The name of a connection in Redis's CLIENT LIST. Its end tells this pool in this process from all others. */
    String connectionName(Budget.Use use) {
        return "respool-" + use.label() + "-" + instance;
    }

    public RepeatLog log() {
        return log;
    }

    public boolean isCluster() {
        return cluster;
    }

    /** Whether a primary that turns read-only will be replaced by another. */
    public boolean followsFailover() {
        UpstreamUrl url = settings.get(Settings.UPSTREAM);
        return url.mode() != UpstreamUrl.Mode.STANDALONE;
    }

    public long timeoutNanos() {
        return timeoutNanos;
    }

    /** How long a request waits for a connection while Redis is down. */
    public long waitNanos() {
        return waitNanos;
    }

    public String timeoutText() {
        return text(timeoutNanos);
    }

    static String text(long nanos) {
        long millis = nanos / 1_000_000;
        return millis % 1000 == 0 ? millis / 1000 + " s" : millis + " ms";
    }

    /** Whether every client's reads go to replicas. */
    public boolean readsReplicas() {
        return readsReplicas;
    }

    public boolean servesClients() {
        return servesClients;
    }

    boolean coalescesReads() {
        return coalescesReads;
    }

    /** The credentials in the upstream URL. */
    public Credentials configuredCredentials() {
        return configured;
    }

    /** The login of the proxy's own connections. */
    public Credentials ownCredentials() {
        Credentials borrowed = adopted;
        return borrowed != null && configured.isAnonymous() ? borrowed : configured;
    }

    /** Uses a client's verified password for the proxy's own connections, when the URL gives none; null to stop. */
    public void adopt(@Nullable Credentials credentials) {
        adopted = credentials;
    }

    Credentials sentinelCredentials() {
        return sentinel;
    }

    public Server server() {
        return server;
    }

    /** The server's answer to a HELLO without a login, whose words vary by version; null until it has refused one. */
    public @Nullable Reply helloRefusal() {
        return helloRefusal;
    }

    void helloRefused(Reply refusal) {
        helloRefusal = refusal;
    }

    /** Changes what is known of the server. Call it on the home loop. */
    public void learn(UnaryOperator<Server> change) {
        server = change.apply(server);
    }

    /** Notes that the server may, for a while, refuse commands because of its state: memory, a script, its role. */
    public void expectRefusals() {
        refusalsUntilNanos = homeLoop().nanos() + REFUSALS_NANOS;
    }

    public boolean expectsRefusals() {
        return refusalsUntilNanos - homeLoop().nanos() > 0;
    }

    public boolean isPaused() {
        return paused;
    }

    /** Whether it is paused and a resume may come, so that no request times out. */
    public boolean awaitsResume() {
        return paused && !refusing;
    }

    /** While paused, no client command is written. */
    public void setPaused(boolean value) {
        refusing = false;
        paused = value;
        nodes.forEach(Node::adjust);
    }

    /** Has a pause refuse requests instead of holding them, since no resume will come. */
    public void refuseIfPaused() {
        refusing = paused;
    }

    public boolean isRefusing() {
        return refusing;
    }

    /** Whether that loop has no client command in flight. Call it on that loop. */
    public boolean isQuiet(Loop loop) {
        return !loops.contains(loop)
                || Stream.concat(nodes.stream(), retiring.stream())
                        .allMatch(node -> node.data(loop).isQuiet());
    }

    public boolean isStopping() {
        return stopping;
    }

    /** Stops connecting, lets go of what is unsent, and closes every link. */
    public void stop() {
        stopping = true;
        List<Node> all = Stream.concat(nodes.stream(), retiring.stream()).toList();
        loops.forEach(
                loop -> loop.execute(() -> all.forEach(node -> node.data(loop).abandon())));
        home.execute(() -> nodes().forEach(node -> node.retire(null, true)));
    }

    /** Sets the host names that nodes announce. A node's certificate may be for that name or for its address. */
    public void announce(Map<Address, String> names) {
        announcedNames = names;
    }

    String tlsHint() {
        return tls.forUpstream() == null ? "; if Redis expects TLS, use rediss in the URL" : "; the URL asks for TLS";
    }

    Future<Channel> dial(Loop loop, Address address, ChannelHandler handler) {
        Optional<String> given = settings.get(Settings.UPSTREAM_SERVER_NAME);
        String announced = given.isPresent() ? null : announcedNames.get(address);
        return dialer.open(loop, address, tls.forUpstream(), given.orElse(address.host()), announced, handler);
    }

    OwnConnection.Listener listener(Budget.@Nullable Use use) {
        return Objects.requireNonNull(use == null ? sentinelListener : listeners.get(use));
    }

    void suspect(Node node) {
        homeLoop().execute(() -> suspicion.accept(node));
    }
}
