package io.respool.connection;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.util.concurrent.Future;
import io.respool.command.Server;
import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl;
import io.respool.link.Credentials;
import io.respool.net.Deadline;
import io.respool.net.Dialer;
import io.respool.net.Loop;
import io.respool.net.RepeatLog;
import io.respool.net.Tls;
import io.respool.resp.Reply;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * What all connections to Redis have in common: the settings, the proxy's login and what is known of the
 * server. Thread-safe.
 */
public final class Upstreams {

    private static final long REFUSALS_NANOS = TimeUnit.SECONDS.toNanos(3);

    private final List<Loop> loops;
    private final Loop home;
    private final Dialer dialer;

    private final boolean servesClients;
    private final String instance = InstanceName.next();
    private final RepeatLog log;
    private final Deadline refusals;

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

        this.servesClients = servesClients;
        this.loops = loops;
        this.dialer = dialer;
        refusals = new Deadline(home);

        apply(settings, tls);
    }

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
    }

    public Settings settings() {
        return settings;
    }

    public Tls tls() {
        return tls;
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

    /** Whether links speak to the nodes of a cluster. What that means for a command is for the router to say. */
    public boolean joinsCluster() {
        return settings.get(Settings.UPSTREAM).mode() == UpstreamUrl.Mode.CLUSTER;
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

    public boolean coalescesReads() {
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
        refusals.set(REFUSALS_NANOS);
    }

    public boolean expectsRefusals() {
        return refusals.isPending();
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
    }

    /** Has a pause refuse requests instead of holding them, since no resume will come. */
    public void refuseIfPaused() {
        refusing = paused;
    }

    public boolean isRefusing() {
        return refusing;
    }

    public boolean isStopping() {
        return stopping;
    }

    /** From now on no link opens, and each closes. */
    public void stop() {
        stopping = true;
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
}
