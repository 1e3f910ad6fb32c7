package io.respool.pubsub;

import io.respool.command.Capabilities;
import io.respool.connection.Upstreams;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.net.PendingTask;
import io.respool.net.Times;
import io.respool.node.Node;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Redis closes a link whose unread messages pass its limit, and with it go all the subscribers of that feed. So the
 * subscribers of a <i>heavy</i> topic, one that has carried much in a second or is about to, are kept on a borrowed feed,
 * away from the others. And a {@link Burst} that is too much for one link, though no topic of it is heavy, is spread over
 * borrowed feeds before it is sent. Confined to the home loop.
 */
final class Isolation {
    private static final long HEAVY_BYTES = 1 << 20;

    /** Redis's default, for a server that does not tell its limit. */
    private static final long USUAL_LIMIT_BYTES = 32 << 20;

    private static final long REMEMBERED_NANOS = TimeUnit.HOURS.toNanos(1);
    private static final int MOST_REMEMBERED = 1024;
    private static final int MOST_BORROWED_PER_NODE = 3;

    /** One move takes members until they hold this many topics. */
    private static final int TOPICS_PER_MOVE = 4 * Change.SLICE_TOPICS;

    private static final long RETRY_MOVE_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final long RETRY_BORROW_NANOS = TimeUnit.SECONDS.toNanos(10);

    /** A publisher that waits until the subscribers of its topics are apart. */
    private record Publisher(Burst burst, long sinceNanos, Runnable proceed) {}

    private final Feeds feeds;
    private final Upstreams upstreams;
    private final Loop home;

    /** When each topic was last heavy, the longest ago first. */
    private final Map<Topic, Long> heavy = new LinkedHashMap<>();

    /** When each borrowed feed last took a share of a burst. It keeps its members for as long as a heavy topic's does. */
    private final Map<Feed, Long> loadedNanos = new HashMap<>();

    private final Map<Move, Long> startedNanos = new HashMap<>();
    private final Map<Feed, Long> failedNanos = new HashMap<>();
    private final List<Publisher> publishers = new ArrayList<>();
    private final Deadline noBorrowing;
    private final PendingTask reviewer;
    private volatile long heavyBytes = HEAVY_BYTES;

    Isolation(Feeds feeds, Upstreams upstreams) {
        this.feeds = feeds;
        this.upstreams = upstreams;
        home = upstreams.homeLoop();
        reviewer = new PendingTask(task -> home.after(0, task), this::review);
        noBorrowing = new Deadline(home);
    }

    /** The bytes in a second, or in one command, that make a topic heavy. Any thread may ask. */
    long heavyBytes() {
        return heavyBytes;
    }

    void meter(UpstreamSubscription subscription, int bytes) {
        if (subscription.meter(home.now(), bytes, heavyBytes)) {
            remember(subscription.topic);
            reviewSoon();
        }
    }

    private void remember(Topic topic) {
        assert home.isCurrent();
        heavy.remove(topic);
        // A long name is not kept once its subscription has gone.
        heavy.put(topic, home.now() - (topic.name().length() > 1024 ? REMEMBERED_NANOS - 10 * Times.MOVE : 0));
        if (heavy.size() > MOST_REMEMBERED) {
            heavy.remove(heavy.keySet().iterator().next());
        }
    }

    /** Runs the task once the feeds are ready for the burst, or cannot soon be. */
    void expect(Burst burst, Runnable proceed) {
        burst.heavy().forEach(this::remember);
        if (prepare(burst, new HashSet<>())) {
            proceed.run();
        } else {
            publishers.add(new Publisher(burst, home.nanos(), proceed));
        }
    }

    /** The feed for a member's first topics on a node. */
    Feed feedFor(Node node, Collection<Topic> topics) {
        Topic first = topics.stream().filter(heavy::containsKey).findFirst().orElse(null);
        Feed apart = first == null ? null : borrowedFor(first, node);
        return apart == null ? feeds.shared(node) : apart;
    }

    /** A subscriber has come, who may have to be kept from a heavy topic's or may be one of them. */
    void subscribed() {
        if (!heavy.isEmpty()) {
            reviewSoon();
        }
    }

    void askedBack(Feed feed) {
        if (feeds.isBorrowed(feed)) {
            feed.moveTo(Feed.State.RETURNING);
            couldNotBorrow();
            reviewSoon();
        }
    }

    void couldNotBorrow() {
        noBorrowing.set(RETRY_BORROW_NANOS);
    }

    void tick(long now) {
        if (!startedNanos.isEmpty()) {
            new HashMap<>(startedNanos).forEach((move, since) -> {
                if (now - since > Times.MOVE) {
                    move.giveUp();
                }
            });
        }
        if (!publishers.isEmpty()) {
            reviewSoon();
        }
    }

    void reviewSoon() {
        reviewer.schedule();
    }

    /** Starts the moves that are due, lets publishers go on, and gives back the feeds that have no more use. */
    void review() {
        long now = home.nanos();
        heavyBytes = Math.min(HEAVY_BYTES, Math.max(1, limitBytes() / 8));
        loadedNanos.values().removeIf(last -> now - last > REMEMBERED_NANOS);
        loadedNanos.keySet().removeIf(feed -> feed.attachments.isEmpty());
        heavy.values().removeIf(last -> now - last > REMEMBERED_NANOS);
        failedNanos.values().removeIf(last -> now - last > RETRY_MOVE_NANOS);
        Set<Feed> needed = new HashSet<>(loadedNanos.keySet());
        for (Publisher publisher : List.copyOf(publishers)) {
            if (prepare(publisher.burst(), needed) || now - publisher.sinceNanos() > Times.MOVE_WAIT) {
                publishers.remove(publisher);
                publisher.proceed().run();
            }
        }
        separate(List.copyOf(heavy.keySet()), needed);
        for (Feed feed : feeds.borrowed()) {
            if (feed.attachments.isEmpty() && feed.move == null && !needed.contains(feed)) {
                feeds.giveBack(feed);
            } else if ((feed.state() == Feed.State.RETURNING || !needed.contains(feed)) && mayMoveFrom(feed)) {
                start(feed, feeds.shared(feed.node), feed.attachments);
            }
        }
    }

    /** What Redis lets one link leave unread. */
    private long limitBytes() {
        long limit = upstreams
                .server()
                .capabilities()
                .limit(Capabilities.Limit.PUBSUB_OUTPUT_HARD_BYTES)
                .orElse(USUAL_LIMIT_BYTES);
        return limit == 0 ? Long.MAX_VALUE : limit;
    }

    private boolean prepare(Burst burst, Set<Feed> needed) {
        return separate(burst.heavy(), needed) && spread(burst, needed);
    }

    /** Moves members from the feeds that would get too much of the burst, and says whether no more can be done. */
    private boolean spread(Burst burst, Set<Feed> needed) {
        // The rest is for Redis's own overhead, and for other messages.
        long most = limitBytes() / 4 * 3;
        Map<Feed, Long> loads = burst.loads(feeds.subscriptions);
        if (loads.values().stream().mapToLong(Long::longValue).sum() <= most) {
            return true;
        }
        loads.keySet().stream().filter(feeds::isBorrowed).forEach(feed -> loadedNanos.put(feed, home.nanos()));
        needed.addAll(loadedNanos.keySet());
        if (loads.keySet().stream().anyMatch(feed -> feed.move != null)) {
            return false;
        }
        for (Feed source : loads.keySet()) {
            if (loads.getOrDefault(source, 0L) <= most
                    || !mayMoveFrom(source)
                    || burst.attachmentsToMove(source, null, most).isEmpty()) {
                continue;
            }
            Feed target = Optional.ofNullable(emptyFeed(source.node))
                    .or(() -> usable(source.node)
                            .filter(feed -> feed != source)
                            .min(Comparator.comparingLong(feed -> loads.getOrDefault(feed, 0L))))
                    .orElse(null);
            List<Attachment> attachments = target == null ? List.of() : burst.attachmentsToMove(source, target, most);
            if (target != null && !attachments.isEmpty()) {
                needed.add(target);
                start(source, target, attachments);
                return false;
            }
        }
        return true;
    }

    /**
     * Moves the subscribers of these topics away from other members, and says whether no more can be done.
     *
     * @param needed is given the feeds on which they are held or are about to be
     */
    private boolean separate(Collection<Topic> topics, Set<Feed> needed) {
        boolean settled = true;
        for (Topic topic : topics) {
            for (UpstreamSubscription subscription : feeds.subscriptions.of(topic)) {
                if (subscription.holders > 0) {
                    needed.add(subscription.feed);
                }
                settled &= separate(subscription, needed);
            }
        }
        return settled;
    }

    private boolean separate(UpstreamSubscription subscription, Set<Feed> needed) {
        Feed source = subscription.feed;
        if (source.move != null && source.move.concerns(subscription.topic)) {
            return false;
        }
        if (subscription.recipients().isEmpty() || !hasBystanders(subscription) || !mayMoveFrom(source)) {
            return true;
        }
        if (source.move != null) {
            return false;
        }
        // From a borrowed feed they go only to an empty one, so that a member of two heavy topics cannot go to and fro.
        Feed target = feeds.isBorrowed(source) ? emptyFeed(source.node) : borrowedFor(subscription.topic, source.node);
        if (target != null) {
            needed.add(target);
            start(source, target, subscription.recipients());
        }
        return target == null;
    }

    private static boolean hasBystanders(UpstreamSubscription subscription) {
        return subscription.feed.attachments.size() > subscription.holders;
    }

    private boolean mayMoveFrom(Feed feed) {
        return !feed.isEnded() && !failedNanos.containsKey(feed);
    }

    /** The best of: one that carries the topic, an empty one, and the one with the fewest members. */
    private @Nullable Feed borrowedFor(Topic topic, Node node) {
        return usable(node)
                .filter(feed -> feeds.subscriptions.find(topic, feed) != null)
                .findFirst()
                .or(() -> Optional.ofNullable(emptyFeed(node)))
                .or(() -> usable(node).min(Comparator.comparingInt(feed -> feed.attachments.size())))
                .orElse(null);
    }

    private @Nullable Feed emptyFeed(Node node) {
        Feed empty = usable(node)
                .filter(feed -> feed.attachments.isEmpty())
                .findFirst()
                .orElse(null);
        boolean mayBorrow = usable(node).count() < MOST_BORROWED_PER_NODE && !noBorrowing.isPending();
        return empty == null && mayBorrow ? feeds.borrow(node) : empty;
    }

    private Stream<Feed> usable(Node node) {
        return feeds.borrowed().stream().filter(feed -> feed.node == node && feed.state() != Feed.State.RETURNING);
    }

    /** Moves those of the attachments that are free to go, if both feeds are. */
    private void start(Feed source, Feed target, Collection<Attachment> candidates) {
        if (source.move != null || target.move != null || target.state() != Feed.State.OPEN) {
            return;
        }
        List<Attachment> attachments = new ArrayList<>();
        int topics = 0;
        for (Attachment attachment : candidates) {
            if (topics < TOPICS_PER_MOVE && !attachment.member.isBusy()) {
                attachments.add(attachment);
                topics += attachment.subscriptions.size();
            }
        }
        if (attachments.isEmpty()) {
            return;
        }
        Move move = new Move(source, target, feeds.fanOut);
        startedNanos.put(move, home.nanos());
        move.start(attachments, moved -> {
            startedNanos.remove(move);
            if (!moved) {
                failedNanos.put(source, home.nanos());
            }
            reviewSoon();
        });
    }
}
