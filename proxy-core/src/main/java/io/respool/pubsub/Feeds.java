package io.respool.pubsub;

import io.respool.connection.Budget;
import io.respool.fanout.FanOut;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.node.OwnConnection;
import io.respool.route.Router;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A pool's feeds. Each node has a <i>shared</i> one, on its pub/sub connection, and may have <i>borrowed</i> ones, on
 * connections that the budget can spare. Confined to the home loop.
 */
final class Feeds {
    private static final long UPKEEP_NANOS = TimeUnit.SECONDS.toNanos(1);

    final UpstreamSubscriptions subscriptions;
    final FanOut fanOut;
    final Isolation isolation;

    private final Router router;
    private final Loop home;
    private final Map<Node, FeedReader> shared = new HashMap<>();
    private final List<Feed> borrowed = new ArrayList<>();
    private final Deadline upkeep;

    Feeds(Router router, FanOut fanOut, UpstreamSubscriptions subscriptions) {
        this.router = router;
        this.subscriptions = subscriptions;
        this.fanOut = fanOut;
        home = router.upstreams().homeLoop();
        isolation = new Isolation(this, router.upstreams());
        upkeep = new Deadline(home);
        home.execute(() -> home.startTicking(this::tick));
    }

    /** What listens to the node's pub/sub connection. */
    FeedReader reader(Node node) {
        assert home.isCurrent();
        return shared.computeIfAbsent(node, unused -> {
            FeedReader reader = new FeedReader(this);
            reader.carry(newShared(node, new FeedWire(node.pubsub()), reader));
            return reader;
        });
    }

    Feed shared(Node node) {
        return Objects.requireNonNull(reader(node).feed());
    }

    private Feed newShared(Node node, FeedWire wire, FeedReader reader) {
        Feed feed = newFeed(node, wire, reader);
        feed.moveTo(Feed.State.OPEN);
        return feed;
    }

    private Feed newFeed(Node node, FeedWire wire, FeedReader reader) {
        return new Feed(node, wire, subscriptions, router, ended -> {
            Feed next = reader.feed();
            if (next != null) {
                next.adoptOrphansOf(ended);
            }
        });
    }

    List<Feed> borrowed() {
        return List.copyOf(borrowed);
    }

    boolean isBorrowed(Feed feed) {
        return borrowed.contains(feed);
    }

    /** A new feed on that node; null if the budget has no place for it. */
    @Nullable
    Feed borrow(Node node) {
        FeedReader reader = new FeedReader(this);
        OwnConnection connection = node.borrow(Budget.Use.PUBSUB, reader);
        if (connection == null) {
            return null;
        }
        Feed feed = newFeed(node, new FeedWire(connection), reader);
        reader.carry(feed);
        borrowed.add(feed);
        feed.sync(() -> {
            feed.moveTo(Feed.State.OPEN);
            isolation.reviewSoon();
        });
        return feed;
    }

    /** Ends a borrowed feed that has no attachment. */
    void giveBack(Feed feed) {
        borrowed.remove(feed);
        feed.moveTo(Feed.State.ENDED);
        feed.wire.connection.giveBack();
    }

    /** Closes the clients that were listening on a link that has gone, since they may have missed messages. */
    void lost(FeedReader reader, Feed feed) {
        if (feed.isEnded()) {
            return;
        }
        feed.moveTo(Feed.State.ENDED);
        boolean wasBorrowed = borrowed.remove(feed);
        reader.carry(wasBorrowed ? null : newShared(feed.node, feed.wire, reader));
        feed.attachments.stream().filter(Attachment::isListening).forEach(fanOut::cutOff);
        if (wasBorrowed && feed.attachments.stream().noneMatch(Attachment::isListening)) {
            isolation.couldNotBorrow();
        }
        if (feed.move != null) {
            feed.move.lost(feed);
        }
    }

    private void tick(long now) {
        isolation.tick(now);
        if (upkeep.renew(UPKEEP_NANOS)) {
            shared.keySet().removeIf(node -> node.pubsub().isClosed());
            List.copyOf(shared.keySet()).forEach(node -> shared(node).repair());
            borrowed().forEach(Feed::repair);
            isolation.review();
        }
    }
}
