package io.respool.pubsub;

import io.respool.net.Loop;
import io.respool.upstream.Budget;
import io.respool.upstream.Node;
import io.respool.upstream.OwnConnection;
import io.respool.upstream.Upstreams;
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

    final Taps taps;
    final Couriers couriers;
    final Isolation isolation;

    private final Upstreams upstreams;
    private final Loop home;
    private final Map<Node, Intake> shared = new HashMap<>();
    private final List<Feed> borrowed = new ArrayList<>();
    private long upkeepNanos;

    Feeds(Upstreams upstreams, Couriers couriers, Taps taps) {
        this.upstreams = upstreams;
        this.taps = taps;
        this.couriers = couriers;
        home = upstreams.homeLoop();
        isolation = new Isolation(this, upstreams);
        upkeepNanos = home.nanos();
        home.execute(() -> home.startTicking(this::tick));
    }

    /** What listens to the node's pub/sub connection. */
    Intake intake(Node node) {
        assert home.isCurrent();
        return shared.computeIfAbsent(node, unused -> {
            Intake intake = new Intake(this, home);
            intake.carry(newShared(node, new FeedWire(node.pubsub()), intake));
            return intake;
        });
    }

    Feed shared(Node node) {
        return Objects.requireNonNull(intake(node).feed());
    }

    private Feed newShared(Node node, FeedWire wire, Intake intake) {
        Feed feed = newFeed(node, wire, intake);
        feed.moveTo(Feed.State.OPEN);
        return feed;
    }

    private Feed newFeed(Node node, FeedWire wire, Intake intake) {
        return new Feed(node, wire, taps, upstreams, ended -> {
            Feed next = intake.feed();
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
        Intake intake = new Intake(this, home);
        OwnConnection connection = node.borrow(Budget.Use.PUBSUB, intake);
        if (connection == null) {
            return null;
        }
        Feed feed = newFeed(node, new FeedWire(connection), intake);
        intake.carry(feed);
        borrowed.add(feed);
        feed.sync(() -> {
            feed.moveTo(Feed.State.OPEN);
            isolation.reviewSoon();
        });
        return feed;
    }

    /** Ends a borrowed feed that has no seat. */
    void giveBack(Feed feed) {
        borrowed.remove(feed);
        feed.moveTo(Feed.State.ENDED);
        feed.wire.connection.giveBack();
    }

    /** Closes the clients that were listening on a link that has gone, since they may have missed messages. */
    void lost(Intake intake, Feed feed) {
        if (feed.isEnded()) {
            return;
        }
        feed.moveTo(Feed.State.ENDED);
        boolean wasBorrowed = borrowed.remove(feed);
        intake.carry(wasBorrowed ? null : newShared(feed.node, feed.wire, intake));
        feed.seats.stream().filter(Seat::isListening).forEach(couriers::cutOff);
        if (wasBorrowed && feed.seats.stream().noneMatch(Seat::isListening)) {
            isolation.couldNotBorrow();
        }
        if (feed.move != null) {
            feed.move.lost(feed);
        }
    }

    private void tick(long now) {
        isolation.tick(now);
        if (now - upkeepNanos > UPKEEP_NANOS) {
            upkeepNanos = now;
            shared.keySet().removeIf(node -> node.pubsub().isClosed());
            List.copyOf(shared.keySet()).forEach(node -> shared(node).repair());
            borrowed().forEach(Feed::repair);
            isolation.review();
        }
    }
}
