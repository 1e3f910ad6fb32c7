package io.respool.client;

import io.netty.channel.Channel;
import io.respool.auth.Login;
import io.respool.config.Settings;
import io.respool.net.Loop;
import io.respool.stats.CloseReason;
import io.respool.stats.Views;
import java.net.SocketAddress;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** One loop's clients, and the limits that are enforced by looking at them now and then. Confined to its loop. */
public final class LoopClients {
    private static final long IDLE_CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** In a drain, how long a client that never pauses is still read from. */
    private static final long LAST_READS_NANOS = TimeUnit.SECONDS.toNanos(1);

    private static final int SPARE_RUNS = 16384;

    public final Loop loop;
    public final Activity activity;
    final Services services;
    final TrackedKeys trackedKeys;
    final Commits commits = new Commits(this);

    private final Set<Client> clients = new LinkedHashSet<>();

    /** Those that may hold a buffer. The rest cost the tick nothing. */
    private final Set<Client> holding = new HashSet<>();

    private final ArrayDeque<Run> spareRuns = new ArrayDeque<>();
    private volatile long heldBytes;
    private long idleCheckedNanos = System.nanoTime();
    private long drainingSinceNanos;
    private boolean draining;

    public LoopClients(Loop loop, Services services) {
        this.loop = loop;
        this.services = services;
        activity = new Activity(loop, services.upstreams());
        trackedKeys = new TrackedKeys(loop, services);
        services.roster().add(this);
        loop.execute(() -> loop.startTicking(this::tick));
    }

    /** Serves a connection, whose pipeline has taken care of TLS and the PROXY protocol. */
    public void serve(Channel channel, SocketAddress remote) {
        Client client = new Client(this, channel, remote);
        clients.add(client);
        services.roster().add(client);
        channel.pipeline().addLast(client);
        client.start();
    }

    void remove(Client client) {
        clients.remove(client);
        holding.remove(client);
        services.roster().remove(client);
    }

    Run newRun(Client client) {
        Run run = spareRuns.pollLast();
        return (run == null ? new Run() : run).reset(client);
    }

    void recycle(Run run) {
        if (spareRuns.size() < SPARE_RUNS) {
            spareRuns.add(run.reset(null));
        }
    }

    void watchMemoryOf(Client client) {
        holding.add(client);
    }

    List<Client> clients() {
        return List.copyOf(clients);
    }

    public boolean isEmpty() {
        return clients.isEmpty();
    }

    long heldBytes() {
        return heldBytes;
    }

    public int trackedKeys() {
        return trackedKeys.size();
    }

    /** Acts on a login that was revoked, or whose rights may have changed. */
    public void loginChanged(Login login) {
        clients.stream()
                .filter(client -> client.identity.login() == login)
                .toList()
                .forEach(client -> client.identity.loginChanged());
    }

    /** Closes each client as soon as it has nothing in flight. */
    public void drain() {
        draining = true;
        drainingSinceNanos = System.nanoTime();
        clients().forEach(Client::wake);
    }

    boolean isDraining() {
        return draining;
    }

    public void closeAll() {
        clients().forEach(client -> client.close(CloseReason.DRAIN));
    }

    public Map<String, Integer> countByState() {
        Map<String, Integer> counts = new HashMap<>();
        clients.forEach(client -> counts.merge(ClientInfo.state(client), 1, Integer::sum));
        return counts;
    }

    public List<Views.Client> busiest(int rows) {
        return clients.stream()
                .sorted(Comparator.comparingLong((Client client) -> client.commands)
                        .reversed())
                .limit(rows)
                .map(ClientInfo::view)
                .toList();
    }

    private void tick(long now) {
        activity.tick(now);
        Settings settings = services.upstreams().settings();
        if (!holding.isEmpty() || heldBytes > 0) {
            checkMemory(now, settings.get(Settings.BUFFER_LIMIT));
        }
        if (draining && now - drainingSinceNanos > LAST_READS_NANOS) {
            clients().forEach(client -> client.stopReading(CloseReason.DRAIN));
        }
        long idleNanos = settings.get(Settings.IDLE_TIMEOUT).toNanos();
        if (idleNanos > 0 && now - idleCheckedNanos > Math.min(IDLE_CHECK_NANOS, idleNanos)) {
            idleCheckedNanos = now;
            clients.stream()
                    .filter(client -> client.isIdleSince(now - idleNanos))
                    .toList()
                    .forEach(client -> client.close(CloseReason.IDLE_TIMEOUT));
        }
    }

    private void checkMemory(long now, long limit) {
        for (Client client : List.copyOf(holding)) {
            if (!client.tick(now)) {
                holding.remove(client);
            }
        }
        sumHeld();
        // Each worker answers for its share, so that one does not close small clients for another's large ones.
        long share = limit / services.roster().workers().size();
        while (heldBytes > share && services.roster().heldBytes() > limit) {
            Client largest = holding.stream()
                    .max(Comparator.comparingLong(Client::heldBytes))
                    .orElseThrow();
            long held = largest.heldBytes();
            largest.closeForLimit(
                    CloseReason.BUFFER_LIMIT,
                    "it held " + held + " bytes, the most of all, when the total passed buffer-limit");
            holding.remove(largest);
            sumHeld();
        }
    }

    private void sumHeld() {
        heldBytes = holding.stream().mapToLong(Client::heldBytes).sum();
    }
}
