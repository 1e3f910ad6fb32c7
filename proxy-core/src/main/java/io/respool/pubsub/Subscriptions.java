package io.respool.pubsub;

import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.resp.Glob;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Router;
import io.respool.route.Topology;
import io.respool.upstream.Node;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Every client's subscriptions, counted by reference on each node's pub/sub connection. A client is attached at Redis's
 * ack and detached after a barrier, so it gets exactly the messages that a connection of its own would. Any thread may
 * call it. Its state is on the home loop, but each loop's subscribers, and the callbacks, are on that loop.
 */
public final class Subscriptions {
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    /** A client, called on its own loop. */
    public interface Subscriber {
        Loop loop();

        void deliver(Message message);

        /** Messages may have been missed. */
        void gap();
    }

    private static final class Entry {
        final Topic topic;

        /** The first delivers everything. Any others deliver only their keyspace notifications. */
        final List<Node> nodes;

        final List<Set<Subscriber>> byLoop = new ArrayList<>();
        final int[] attachedByLoop;
        final AtomicInteger attached = new AtomicInteger();

        /** The clients that are attached or about to be. */
        int references;

        volatile boolean broken;

        Entry(Topic topic, List<Node> nodes, int loops) {
            this.topic = topic;
            this.nodes = nodes;
            attachedByLoop = new int[loops];
            for (int i = 0; i < loops; i++) {
                byLoop.add(new LinkedHashSet<>());
            }
        }
    }

    /** A subscriber's hold on a topic. */
    public static final class Ticket {
        private final Entry entry;
        private boolean returned;

        private Ticket(Entry entry) {
            this.entry = entry;
        }
    }

    /** What came of subscribing: a ticket for each topic, or an error. */
    public record Outcome(List<Ticket> tickets, Optional<Reply> error) {}

    private final Router router;
    private final List<Loop> loops;
    private final Loop home;
    private final Map<Topic, Entry> entries = new ConcurrentHashMap<>();
    private final Set<Entry> patterns = ConcurrentHashMap.newKeySet();

    /** The SUNSUBSCRIBEs in flight, to tell their acks from those that Redis sends when a slot moves. */
    private final Map<String, Integer> shardsLeaving = new HashMap<>();

    Subscriptions(Router router) {
        this.router = router;
        loops = router.upstreams().loops();
        home = router.upstreams().homeLoop();
    }

    public int size() {
        return entries.size();
    }

    public boolean isEmpty() {
        return entries.isEmpty();
    }

    /** Subscribes to topics that the subscriber does not hold yet. */
    public void subscribe(Subscriber subscriber, List<Topic> topics, Consumer<Outcome> callback) {
        long since = System.nanoTime();
        home.execute(() -> subscribe(subscriber, topics, callback, since));
    }

    private void subscribe(Subscriber subscriber, List<Topic> topics, Consumer<Outcome> callback, long since) {
        List<Entry> wanted = topics.stream().map(this::reference).toList();
        List<Reply> failures = new ArrayList<>();
        Countdown acks = new Countdown(() -> {
            if (failures.isEmpty() && wanted.stream().noneMatch(entry -> entry.broken)) {
                attach(subscriber, wanted, callback);
                return;
            }
            wanted.forEach(entry -> dereference(entry, () -> {}));
            Reply failure = failures.isEmpty() ? Reply.LOST : failures.get(0);
            if ((failure.isLost() || Delivery.isRedirect(failure)) && router.mayWait(since)) {
                router.requestRefresh();
                home.after(RETRY_NANOS, () -> subscribe(subscriber, topics, callback, since));
            } else {
                subscriber.loop().execute(() -> callback.accept(new Outcome(List.of(), Optional.of(failure))));
            }
        });
        for (Entry entry : wanted) {
            for (Node node : entry.nodes) {
                Runnable acked = acks.add();
                node.pubsub().send(Resp.command(entry.topic.kind().subscribe(), entry.topic.name()), reply -> {
                    if (reply.isError()) {
                        failures.add(reply);
                    }
                    acked.run();
                });
            }
        }
        acks.start();
    }

    private void attach(Subscriber subscriber, List<Entry> wanted, Consumer<Outcome> callback) {
        int index = subscriber.loop().index;
        for (Entry entry : wanted) {
            entry.attachedByLoop[index]++;
            entry.attached.incrementAndGet();
        }
        subscriber.loop().execute(() -> {
            wanted.forEach(entry -> entry.byLoop.get(index).add(subscriber));
            callback.accept(new Outcome(wanted.stream().map(Ticket::new).toList(), Optional.empty()));
        });
    }

    private Entry reference(Topic topic) {
        Entry entry = entries.computeIfAbsent(topic, unused -> new Entry(topic, nodesFor(topic), loops.size()));
        entry.references++;
        if (topic.kind() == Topic.Kind.PATTERN) {
            patterns.add(entry);
        }
        return entry;
    }

    private List<Node> nodesFor(Topic topic) {
        Topology topology = router.topology();
        if (topic.kind() == Topic.Kind.SHARD) {
            return List.of(topology.owner(topic.name()));
        }
        Set<Node> nodes = new LinkedHashSet<>(List.of(topology.firstPrimary()));
        if (topic.mayMatchNotifications()) {
            nodes.addAll(topology.primaries());
        }
        return List.copyOf(nodes);
    }

    /** Runs the task on the subscriber's loop once it has been given every message published before now. */
    public void barrier(Subscriber subscriber, Collection<Ticket> tickets, Runnable done) {
        home.execute(() -> ping(tickets, () -> subscriber.loop().execute(done)));
    }

    private void ping(Collection<Ticket> tickets, Runnable done) {
        Countdown answers = new Countdown(done);
        tickets.stream()
                .filter(ticket -> !ticket.entry.broken)
                .limit(router.upstreams().isCluster() ? Long.MAX_VALUE : 1)
                .flatMap(ticket -> ticket.entry.nodes.stream())
                .distinct()
                .forEach(node -> {
                    Runnable answered = answers.add();
                    node.pubsub().send(Resp.command("HELLO"), reply -> answered.run());
                });
        answers.start();
    }

    /** Gives tickets up. The task runs on the subscriber's loop, after the last message that was published in time. */
    public void unsubscribe(Subscriber subscriber, List<Ticket> offered, Runnable done) {
        Loop loop = subscriber.loop();
        home.execute(() -> {
            // A client that closes in the middle of an UNSUBSCRIBE offers some of its tickets twice.
            List<Ticket> tickets =
                    offered.stream().filter(ticket -> !ticket.returned).toList();
            tickets.forEach(ticket -> ticket.returned = true);
            Countdown acks = new Countdown(() -> {
                tickets.forEach(ticket -> ticket.entry.attachedByLoop[loop.index]--);
                loop.execute(() -> {
                    tickets.forEach(
                            ticket -> ticket.entry.byLoop.get(loop.index).remove(subscriber));
                    done.run();
                });
            });
            for (Ticket ticket : tickets) {
                ticket.entry.attached.decrementAndGet();
                dereference(ticket.entry, acks.add());
            }
            ping(tickets.stream().filter(ticket -> ticket.entry.references > 0).toList(), acks.add());
            acks.start();
        });
    }

    private void dereference(Entry entry, Runnable done) {
        if (--entry.references > 0 || entry.broken) {
            done.run();
            return;
        }
        // It stays until the ack, for the messages that come before that.
        drop(entry, entry.nodes, () -> {
            if (entry.references == 0) {
                forget(entry);
            }
            done.run();
        });
    }

    private void forget(Entry entry) {
        entries.remove(entry.topic, entry);
        patterns.remove(entry);
    }

    private void drop(Entry entry, List<Node> from, Runnable done) {
        String name = entry.topic.name();
        boolean shard = entry.topic.kind() == Topic.Kind.SHARD;
        Countdown acks = new Countdown(done);
        for (Node node : from) {
            Runnable acked = acks.add();
            if (shard) {
                shardsLeaving.merge(name, 1, Integer::sum);
            }
            node.pubsub().send(Resp.command(entry.topic.kind().unsubscribe(), name), reply -> {
                if (shard) {
                    shardsLeaving.computeIfPresent(name, (unused, count) -> count == 1 ? null : count - 1);
                }
                acked.run();
            });
        }
        acks.start();
    }

    /** Takes a push from a pub/sub connection, or returns false if it is an ack. */
    boolean push(Node node, Reply frame, List<Reply> parts) {
        String word = parts.get(0).text();
        Topic topic = new Topic(Topic.Kind.of(word), parts.get(1).text());
        Entry entry = entries.get(topic);
        if (word.equals("sunsubscribe") && !shardsLeaving.containsKey(topic.name())) {
            breakOff(other -> other == entry, node);
            return true;
        }
        if (!word.endsWith("message")) {
            return false;
        }
        if (entry != null
                && (node == entry.nodes.get(0)
                        || Topic.isNotification(parts.get(parts.size() - 2).text()))) {
            byte[] bytes = frame.bytes();
            for (Loop loop : loops) {
                if (entry.attachedByLoop[loop.index] > 0
                        && !loop.offer(() -> fanOut(bytes, entry.byLoop.get(loop.index)), bytes.length)) {
                    breakOff(other -> other == entry, null);
                }
            }
        }
        return true;
    }

    private static void fanOut(byte[] frame, Set<Subscriber> subscribers) {
        try (Message message = new Message(frame)) {
            subscribers.forEach(subscriber -> subscriber.deliver(message));
        }
    }

    void lost(Node node) {
        breakOff(entry -> entry.nodes.contains(node), node);
    }

    /** Ends the subscriptions that no longer cover the nodes they need. */
    void moved() {
        breakOff(
                entry -> entry.topic.kind() == Topic.Kind.SHARD
                        ? !entry.nodes.equals(nodesFor(entry.topic))
                        : entry.topic.mayMatchNotifications()
                                && !entry.nodes.containsAll(router.topology().primaries()),
                null);
    }

    private void breakOff(Predicate<Entry> which, @Nullable Node alreadyGone) {
        for (Entry entry : entries.values().stream().filter(which).toList()) {
            entry.broken = true;
            forget(entry);
            drop(entry, entry.nodes.stream().filter(node -> node != alreadyGone).toList(), () -> {});
            loops.forEach(loop ->
                    loop.execute(() -> List.copyOf(entry.byLoop.get(loop.index)).forEach(Subscriber::gap)));
        }
    }

    /** What to add to the count of a PUBLISH, so that it counts this proxy's clients. */
    public long uncountedReceivers(Topic channel) {
        Node node = channel.kind() == Topic.Kind.SHARD
                ? router.topology().owner(channel.name())
                : router.topology().firstPrimary();
        long extra = uncounted(entries.get(channel), List.of(node));
        if (channel.kind() == Topic.Kind.CHANNEL) {
            for (Entry pattern : patterns) {
                extra += Glob.matches(pattern.topic.name(), channel.name()) ? uncounted(pattern, List.of(node)) : 0;
            }
        }
        return extra;
    }

    /** What to add to the sum of all primaries' counts of a channel's subscribers. */
    public long uncountedSubscribers(Topic channel) {
        return uncounted(entries.get(channel), router.topology().primaries());
    }

    private static long uncounted(@Nullable Entry entry, List<Node> counting) {
        return entry == null || entry.attached.get() == 0
                ? 0
                : entry.attached.get()
                        - entry.nodes.stream().filter(counting::contains).count();
    }
}
