package io.respool.pubsub;

import io.respool.connection.Upstreams;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.net.PendingTask;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.route.Router;
import io.respool.route.Slots;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The subscriptions on one link. It keeps Redis's view equal to them, and gathers the changes of one turn into few
 * commands. Confined to the home loop.
 */
final class Feed {
    /** A feed only ever moves down this list. */
    enum State {
        /** Its connection is borrowed, and has not answered yet. */
        CONNECTING,
        OPEN,
        /** Its connection is borrowed and is wanted back, so it takes no new attachment. */
        RETURNING,
        /** Its link has gone. Its subscriptions stay until their holders have left. */
        ENDED
    }

    /** In place of a marker's number: the topic itself. */
    private static final int ITSELF = -1;

    /** A name in Redis: a topic, or one of its {@link Markers}. */
    private record Name(Topic topic, int marker) {
        String text() {
            return marker == ITSELF ? topic.name() : Markers.stem(topic) + marker;
        }
    }

    /** Names that can share a command. */
    private record Group(Topic.Kind kind, int slot) {}

    final Node node;
    final FeedWire wire;
    final UpstreamSubscriptions subscriptions;
    final Set<Attachment> attachments = new LinkedHashSet<>();

    /** The move that it is the source or the target of. */
    @Nullable
    Move move;

    private final Router router;
    private final Upstreams upstreams;
    private final Loop home;
    private final Consumer<Feed> orphaned;
    private final PatternQueue patterns;
    private Set<UpstreamSubscription> touched = new LinkedHashSet<>();
    private List<Runnable> syncs = new ArrayList<>();

    /** Names whose last command failed, so that Redis may differ from the subscriptions. */
    private Set<Name> doubtful = new LinkedHashSet<>();

    private volatile State state = State.CONNECTING;
    private final PendingTask flusher;
    private volatile boolean markersRefused;

    /** @param orphaned is told when a command sent for this feed has run on the link after it */
    Feed(Node node, FeedWire wire, UpstreamSubscriptions subscriptions, Router router, Consumer<Feed> orphaned) {
        this.node = node;
        this.wire = wire;
        this.subscriptions = subscriptions;
        this.router = router;
        upstreams = router.upstreams();
        this.orphaned = orphaned;
        home = upstreams.homeLoop();
        flusher = new PendingTask(home::atEndOfTurn, this::flush);
        patterns = new PatternQueue(() -> upstreams.server().release().hashesPatterns() ? 0 : subscriptions.patterns());
    }

    void moveTo(State next) {
        assert home.isCurrent();
        state = next.compareTo(state) > 0 ? next : state;
    }

    State state() {
        return state;
    }

    boolean isEnded() {
        return state == State.ENDED;
    }

    boolean refusesMarkers() {
        return markersRefused;
    }

    /** Notes that the subscription's holders have changed. Redis is told by the end of the turn. */
    void touch(UpstreamSubscription subscription) {
        assert home.isCurrent();
        touched.add(subscription);
        flusher.schedule();
    }

    /** Runs the task once Redis has made the changes so far, and every message published before now has been read. */
    void sync(Runnable done) {
        syncs.add(done);
        flusher.schedule();
    }

    /**
     * Asks for subscriptions that are held, even if Redis has them already: its answer marks where a new holder's messages
     * begin. The callback is given the first error, if there is one.
     */
    void subscribe(Collection<UpstreamSubscription> wanted, Consumer<Optional<Reply>> callback) {
        flush();
        List<Reply> errors = new ArrayList<>(0);
        Countdown answers = new Countdown(() -> callback.accept(errors.stream().findFirst()));
        List<Name> names = wanted.stream()
                .map(subscription -> new Name(subscription.topic, ITSELF))
                .toList();
        send(true, names, answers, (sent, reply) -> {
            if (reply.isError() || isEnded()) {
                errors.add(reply.isError() ? reply : Reply.LOST);
                return;
            }
            for (Name name : sent) {
                UpstreamSubscription subscription = subscriptions.find(name.topic(), this);
                if (subscription != null) {
                    subscription.subscribed = true;
                    touchIfUnheld(subscription);
                } else {
                    // The move that wanted it has been given up.
                    doubtful.add(name);
                }
            }
        });
        answers.start();
    }

    private void touchIfUnheld(UpstreamSubscription subscription) {
        if (subscription.holders == 0) {
            touch(subscription);
        }
    }

    private void flush() {
        if (touched.isEmpty() && syncs.isEmpty()) {
            return;
        }
        List<Name> added = new ArrayList<>();
        List<Name> dropped = new ArrayList<>();
        touched.forEach(subscription -> reconcile(subscription, added, dropped));
        touched = new LinkedHashSet<>();
        List<Runnable> waiting = syncs;
        syncs = new ArrayList<>();
        Countdown answers = new Countdown(() -> waiting.forEach(Runnable::run));
        if (isEnded()) {
            home.execute(answers.add());
        } else if (!added.isEmpty() || !dropped.isEmpty()) {
            change(added, dropped, answers);
        } else if (!waiting.isEmpty()) {
            wire.send(FeedWire.PING, List.of(), answers.then(reply -> {}));
        }
        answers.start();
    }

    private void reconcile(UpstreamSubscription subscription, List<Name> added, List<Name> dropped) {
        if (subscription.holders == 0 && subscription.subscribed) {
            subscription.subscribed = false;
            dropped.add(new Name(subscription.topic, ITSELF));
        }
        boolean marked = subscription.holders > 0 && !markersRefused && subscription.topic.kind() != Topic.Kind.PATTERN;
        int wanted = marked ? Markers.of(subscription.counted) : 0;
        for (int left = wanted ^ subscription.markers; left != 0; left &= left - 1) {
            Name marker = new Name(subscription.topic, Integer.numberOfTrailingZeros(left));
            ((wanted & Integer.lowestOneBit(left)) != 0 ? added : dropped).add(marker);
        }
        subscription.markers = wanted;
        subscriptions.prune(subscription);
    }

    /** Markers are added first, so that a count taken between the two commands is too high and never too low. */
    private void change(List<Name> added, List<Name> dropped, Countdown answers) {
        send(true, added, answers, (sent, reply) -> {
            if (reply.isPassingError()) {
                doubtful.addAll(sent);
            } else if (reply.isError()) {
                unmark(sent, reply);
            }
        });
        send(false, dropped, answers, (sent, reply) -> {
            if (reply.isPassingError()) {
                doubtful.addAll(sent);
            }
        });
    }

    private void unmark(List<Name> markers, Reply refusal) {
        for (Name name : markers) {
            UpstreamSubscription subscription = subscriptions.find(name.topic(), this);
            if (subscription != null) {
                subscription.markers = subscription.markers & ~(1 << name.marker());
            }
        }
        if (refusal.isError("NOPERM")) {
            markersRefused = true;
            upstreams
                    .log()
                    .warn(
                            "markers",
                            "the proxy's own user may not subscribe to every channel (&*), so PUBSUB NUMSUB through"
                                    + " other proxies counts this one's subscribers as one");
        }
    }

    /** Sends again what failed for a passing reason, such as a busy script. Call it now and then. */
    void repair() {
        if (attachments.isEmpty()) {
            // The next subscriber shows whether the right has been given since.
            markersRefused = false;
        }
        if (doubtful.isEmpty() || isEnded()) {
            return;
        }
        List<Name> added = new ArrayList<>();
        List<Name> dropped = new ArrayList<>();
        Set<Name> names = doubtful;
        doubtful = new LinkedHashSet<>();
        for (Name name : names) {
            UpstreamSubscription subscription = subscriptions.find(name.topic(), this);
            if (name.marker() != ITSELF) {
                (subscription != null && (subscription.markers & (1 << name.marker())) != 0 ? added : dropped)
                        .add(name);
            } else if (subscription == null) {
                dropped.add(name);
            } else if (!subscription.subscribed) {
                // A SUBSCRIBE is in flight, and may yet fail.
                doubtful.add(name);
            }
        }
        change(added, dropped, new Countdown(() -> {}));
    }

    /** Takes over the names that an ended feed subscribed to on this feed's link. */
    void adoptOrphansOf(Feed ended) {
        doubtful.addAll(ended.doubtful);
        ended.doubtful.clear();
    }

    private void send(boolean subscribe, List<Name> names, Countdown answers, BiConsumer<List<Name>, Reply> callback) {
        Map<Group, List<Name>> groups = new LinkedHashMap<>();
        for (Name name : names) {
            Topic topic = name.topic();
            int slot = topic.kind() == Topic.Kind.SHARD ? router.slot(List.of(topic.name())) : Slots.NONE;
            groups.computeIfAbsent(new Group(topic.kind(), slot), unused -> new ArrayList<>())
                    .add(name);
        }
        groups.forEach((group, all) -> {
            boolean paced = group.kind() == Topic.Kind.PATTERN;
            int size = paced ? Math.min(Change.SLICE_TOPICS, patterns.window()) : Change.SLICE_TOPICS;
            for (int from = 0; from < all.size(); from += size) {
                List<Name> some = all.subList(from, Math.min(all.size(), from + size));
                Consumer<Reply> done = answers.then(reply -> callback.accept(some, reply));
                if (paced) {
                    patterns.add(some.size(), next -> sendPatterns(subscribe, some, done.andThen(reply -> next.run())));
                } else {
                    sendOne(subscribe, some, done);
                }
            }
        });
    }

    /** What has queued for a link that has gone is not sent on the next. */
    private void sendPatterns(boolean subscribe, List<Name> names, Consumer<Reply> callback) {
        if (isEnded()) {
            home.execute(() -> callback.accept(Reply.LOST));
        } else {
            sendOne(subscribe, names, callback);
        }
    }

    private void sendOne(boolean subscribe, List<Name> names, Consumer<Reply> callback) {
        Topic.Kind kind = names.get(0).topic().kind();
        wire.send(
                subscribe ? kind.subscribe : kind.unsubscribe,
                names.stream().map(Name::text).toList(),
                reply -> {
                    if (subscribe && isEnded() && !reply.isError()) {
                        doubtful.addAll(names);
                        orphaned.accept(this);
                    }
                    callback.accept(reply);
                });
    }
}
