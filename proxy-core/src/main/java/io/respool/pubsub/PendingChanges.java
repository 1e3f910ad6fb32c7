package io.respool.pubsub;

import io.respool.command.Command;
import io.respool.connection.Upstreams;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Statement;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.net.Times;
import io.respool.node.Node;
import io.respool.route.Router;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Keeps the order in which the proxy read a {@link ListenerChange} and another client's command, though the two take
 * different connections: a command waits for the changes that concern it and were read before it. It never waits for a
 * later one, so a steady stream of subscribers delays a pipeline once and not at each command. Thread-safe.
 */
final class PendingChanges {

    /** The list of waiters is confined to the home loop. A change that has held them for {@link Times#SUBSCRIBE_WAIT} is <i>overdue</i>. */
    private record Pending(long number, long readNanos, ListenerChange change, List<Runnable> waiters) {}

    private final Deployment deployment;
    private final UpstreamSubscriptions subscriptions;
    private final Loop home;

    /** Those that are not overdue. Only the home loop removes any. */
    private final ConcurrentSkipListMap<Long, Pending> byNumber = new ConcurrentSkipListMap<>();

    /** How many of those concern writes. */
    private final AtomicInteger concerningWrites = new AtomicInteger();

    /**
     * While any is overdue, only publishes wait. Otherwise subscribers that keep failing, as when Redis has no room for
     * their connection, would between them delay every script for good.
     */
    private final AtomicInteger overdue = new AtomicInteger();

    private long pausedNanos;
    private long downNanos;

    PendingChanges(Deployment deployment, UpstreamSubscriptions subscriptions) {
        this.deployment = deployment;
        this.subscriptions = subscriptions;
        home = deployment.upstreams().homeLoop();
        pausedNanos = home.nanos();
        downNanos = pausedNanos;
        home.execute(() -> home.startTicking(this::tick));
    }

    void add(ListenerChange change, CompletableFuture<Void> served) {
        if (change.isEmpty()) {
            return;
        }
        long number = deployment.features().listenerChanges.incrementAndGet();
        Pending pending = new Pending(number, home.nanos(), change, new ArrayList<>(0));
        concerningWrites.addAndGet((change.traits() & Command.WRITES) == 0 ? 0 : 1);
        byNumber.put(number, pending);
        served.thenRun(() -> home.execute(() -> {
            if (!release(pending)) {
                overdue.decrementAndGet();
            }
        }));
    }

    /** Returns false if that has been done before. */
    private boolean release(Pending pending) {
        if (byNumber.remove(pending.number()) == null) {
            return false;
        }
        concerningWrites.addAndGet((pending.change().traits() & Command.WRITES) == 0 ? 0 : -1);
        pending.waiters().forEach(Runnable::run);
        pending.waiters().clear();
        return true;
    }

    /** The traits of the commands that may have to wait just now. */
    int traits() {
        if (byNumber.isEmpty()) {
            return 0;
        }
        return Command.COUNTS_SUBSCRIBERS
                | (overdue.get() > 0 ? 0 : Command.SCRIPT | (concerningWrites.get() > 0 ? Command.WRITES : 0));
    }

    boolean mayDelay(Caller caller, List<Statement> statements) {
        return traits() != 0
                && !concerning(caller.id(), caller.dispatch().listenerChangesAtRead(), statements, false)
                        .isEmpty();
    }

    /** Says whether these commands have to wait. If so it has suspended the client, and runs the task when they may go. */
    boolean delays(Caller caller, List<Statement> statements, Runnable proceed) {
        if (!mayDelay(caller, statements)) {
            return false;
        }
        long client = caller.id();
        long last = caller.dispatch().listenerChangesAtRead();
        Runnable resume = caller.sequence().await(proceed);
        home.execute(() -> await(client, last, statements, resume));
        return true;
    }

    /** It looks again afterwards, since a member that is about to leave may have subscribed meanwhile. */
    private void await(long client, long last, List<Statement> statements, Runnable resume) {
        List<Pending> found = concerning(client, last, statements, true);
        Countdown served = new Countdown(found.isEmpty() ? resume : () -> await(client, last, statements, resume));
        found.forEach(pending -> pending.waiters().add(served.add()));
        served.start();
    }

    /** @param exact whether to look at what a leaving member listens to, which only the home loop may do */
    private List<Pending> concerning(long client, long last, List<Statement> statements, boolean exact) {
        List<Topic> channels = new ArrayList<>();
        int traits = 0;
        boolean asksAboutTopics = false;
        for (Statement statement : statements) {
            Topic channel = Counts.channelOf(statement.command(), statement.request());
            if (channel != null) {
                channels.add(channel);
            }
            traits |= statement.command().traits();
            asksAboutTopics |= statement.command().name().startsWith("pubsub");
        }
        if ((traits & traits()) == 0 && !asksAboutTopics) {
            return List.of();
        }
        boolean onlyPublishes = overdue.get() > 0;
        List<Topic> heard = null;
        List<Pending> found = new ArrayList<>();
        for (Pending pending : byNumber.headMap(last, true).values()) {
            ListenerChange change = pending.change();
            boolean concerned = channels.stream().anyMatch(change::names)
                    || (!onlyPublishes
                            && ((change.traits() & traits) != 0 || (asksAboutTopics && change.changesTopics())));
            Member leaving = change.leaving();
            if (!concerned && leaving != null) {
                heard = heard != null
                        ? heard
                        : channels.stream()
                                .flatMap(channel -> subscriptions.matching(channel).stream())
                                .toList();
                concerned = heard.stream().anyMatch(topic -> !exact || leaving.listensTo(topic));
            }
            if (concerned && change.client() != client) {
                found.add(pending);
                if (!exact) {
                    break;
                }
            }
        }
        return found;
    }

    /** While nothing reaches Redis the waiters lose nothing, so that time counts only against the wait for a connection. */
    private void tick(long now) {
        if (byNumber.isEmpty()) {
            return;
        }
        Upstreams upstreams = deployment.upstreams();
        Router router = deployment.router();
        pausedNanos = upstreams.isPaused() ? now : pausedNanos;
        boolean reachable = !upstreams.isPaused()
                && router.isKnown()
                && router.topology().primaries().stream().anyMatch(Node::isUp);
        downNanos = reachable ? downNanos : now;
        for (Pending pending : byNumber.values()) {
            long age = now - pending.readNanos();
            if (Math.min(age, now - downNanos) < Times.SUBSCRIBE_WAIT
                    && Math.min(age, now - pausedNanos) < Math.max(Times.SUBSCRIBE_WAIT, upstreams.waitNanos())) {
                return;
            }
            overdue.incrementAndGet();
            release(pending);
        }
    }
}
