package io.respool.client;

import io.netty.channel.Channel;
import io.respool.activity.Activity;
import io.respool.activity.Census;
import io.respool.auth.Login;
import io.respool.config.Settings;
import io.respool.feature.Deployment;
import io.respool.feature.Peer;
import io.respool.metrics.CloseReason;
import io.respool.net.Loop;
import io.respool.net.Times;
import java.net.SocketAddress;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** One pool's clients on one loop, and the limits that are enforced by looking at them now and then. Confined to its loop. */
public final class LoopClients {
    private static final long SWEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** A suspension may need several requests to Redis in turn, each of which has the whole timeout. */
    private static final int TIMEOUTS_PER_SUSPENSION = 4;

    public final Loop loop;
    public final Activity activity;

    final Deployment deployment;
    final Roster roster;
    final LoopSync sync;
    final Runs runs = new Runs();
    final LargeRequests largeRequests;
    final DeniedIds denied = new DeniedIds();

    private final Set<Client> clients = new LinkedHashSet<>();

    /** Those that may hold a buffer. The rest cost the tick nothing. */
    private final Set<Client> holding = new HashSet<>();

    private boolean finishing;
    private long sweptNanos;
    private long pausedNanos;
    private long drainStartNanos;

    /** The time over which a drain spreads the closing of clients; negative until one begins. */
    private long drainSpreadNanos = -1;

    public LoopClients(Loop loop, Deployment deployment, Roster roster) {
        this.loop = loop;
        this.deployment = deployment;
        this.roster = roster;
        sync = new LoopSync(loop, deployment.upstreams().loops());
        largeRequests = roster.largeRequests;
        sweptNanos = loop.nanos();
        pausedNanos = sweptNanos;
        activity = new Activity(loop, deployment.upstreams(), roster.activity);
        roster.add(this);
        loop.execute(() -> loop.startTicking(this::tick));
    }

    /** Serves a connection, whose pipeline has taken care of TLS and the PROXY protocol. */
    public void serve(Channel channel, SocketAddress remote) {
        Client client = new Client(roster.nextId(), this, channel, remote);
        clients.add(client);
        roster.add(client);
        channel.pipeline().addLast(client);
        client.start();
        if (finishing) {
            // It was accepted just as the port passed to another pool.
            client.lifetime().close(CloseReason.DRAIN);
        }
    }

    void remove(Client client) {
        clients.remove(client);
        holding.remove(client);

        roster.remove(client);
    }

    void watchBuffersOf(Client client) {
        holding.add(client);
    }

    public List<Peer> peers() {
        assert loop.isCurrent() || loop.events().isShutdown();
        return List.copyOf(clients);
    }

    public boolean isEmpty() {
        return clients.isEmpty();
    }

    public void countIn(Census census) {
        census.visit(activity, clients.stream().map(client -> client.usage).toList());
    }

    /** The bytes held for these clients. */
    public long heldBytes() {
        return clients.stream().mapToLong(client -> client.account().held()).sum();
    }

    /** Acts on a login that was revoked, or whose rights may have changed. */
    public void loginChanged(Login login) {
        clients.stream()
                .filter(client -> client.state().login == login)
                .toList()
                .forEach(client -> client.loginChanged());
    }

    /** Closes each client between two of its requests, at moments spread evenly over that time. */
    public void drain(long spreadNanos) {
        drainSpreadNanos = spreadNanos;
        drainStartNanos = loop.readClock();
        drainDue(drainStartNanos);
    }

    private void drainDue(long now) {
        for (Client client : List.copyOf(clients)) {
            // Multiples of the golden ratio fall evenly between 0 and 1, whichever ids there are.
            if (now - drainStartNanos
                    >= (long) ((double) drainSpreadNanos * ((double) client.id() * 0.6180339887 % 1))) {
                client.drain(now);
            }
        }
    }

    /** Starts no further request, and closes each client once it has the replies that are in flight. */
    public void finishAll() {
        finishing = true;
        List.copyOf(clients).forEach(client -> client.finish());
    }

    /** Whether no client waits for Redis any more, after {@link #finishAll}. */
    public boolean areAnswered() {
        return clients.stream().allMatch(client -> client.isAnswered());
    }

    /** Whether all replies have been given to the kernel. */
    public boolean areFlushed() {
        return clients.stream().allMatch(client -> client.isFlushed());
    }

    public void closeAll() {
        List.copyOf(clients).forEach(client -> client.lifetime().close(CloseReason.DRAIN));
    }

    private void tick(long now) {
        activity.tick(now);
        largeRequests.advance(loop);
        for (Client client : holding.isEmpty() ? List.<Client>of() : List.copyOf(holding)) {
            if (!client.tick(now)) {
                holding.remove(client);
            }
        }
        if (drainSpreadNanos >= 0) {
            drainDue(now);
        }
        pausedNanos = deployment.upstreams().isPaused() ? now : pausedNanos;
        long idleNanos = deployment.settings().get(Settings.IDLE_TIMEOUT).toNanos();
        if (now - sweptNanos > (idleNanos > 0 ? Math.min(SWEEP_NANOS, idleNanos) : 4 * SWEEP_NANOS)) {
            sweptNanos = now;

            sweep(now, idleNanos);
        }
    }

    /** Closes the clients that have been idle too long, or suspended past their deadline. Time in a pause does not count. */
    private void sweep(long now, long idleNanos) {
        long overdueSince = now
                - Math.max(
                        Times.SHORTEST_SUSPENSION,
                        TIMEOUTS_PER_SUSPENSION
                                * Math.max(
                                        deployment.upstreams().timeoutNanos(),
                                        deployment.settings().waitTimeout().toNanos()));
        for (Client client : clients) {
            if (idleNanos > 0 && client.isIdleSince(now - idleNanos)) {
                client.lifetime().close(CloseReason.IDLE_TIMEOUT);
            } else if (pausedNanos - overdueSince < 0 && client.isStuckSince(overdueSince)) {
                client.closeForLimit(CloseReason.UPSTREAM_LOST, "its command got no answer (see timeout)");
            }
        }
    }
}
