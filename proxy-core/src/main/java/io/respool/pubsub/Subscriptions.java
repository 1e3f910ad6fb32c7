package io.respool.pubsub;

import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.route.Topology;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.LongConsumer;
import java.util.function.ObjLongConsumer;

/**
 * What a client can ask about its subscriptions. Any thread may call it. The work is done on the home loop, and each
 * callback runs on the client's, in order with its messages.
 */
final class Subscriptions {
    private record Hold(Attachment attachment, UpstreamSubscription subscription) {}

    private final Router router;
    private final Feeds feeds;
    private final Loop home;

    Subscriptions(Router router, Feeds feeds) {
        this.router = router;
        this.feeds = feeds;
        home = router.upstreams().homeLoop();
    }

    private void begin(Member member, Runnable operation) {
        home.execute(() -> member.begin(operation));
    }

    private void finish(Member member, Runnable callback) {
        feeds.fanOut.run(member.client.loop(), callback);
        member.finished();
    }

    void subscribe(Member member, Change change) {
        begin(member, new Subscribing(router, feeds, member, change)::start);
    }

    /** Runs the task once the member has been given every message published before now. */
    void barrier(Member member, Runnable done) {
        begin(member, () -> sync(member, () -> finish(member, done)));
    }

    private void sync(Member member, Runnable done) {
        Countdown answers = new Countdown(done);
        member.attachments.forEach(attachment -> attachment.feed.sync(answers.add()));
        if (member.attachments.isEmpty()) {
            home.execute(answers.add());
        }
        answers.start();
    }

    void topics(Member member, Topic.Kind kind, Consumer<List<Topic>> callback) {
        begin(member, () -> {
            List<Topic> topics = member.topicsOf(kind);
            finish(member, () -> callback.accept(topics));
        });
    }

    void unsubscribe(Member member, Change change) {
        begin(member, () -> {
            int named = change.request().size() - 1;
            List<Topic> all = named > 0 ? List.of() : member.topicsOf(change.kind());
            IntFunction<List<Topic>> slices = from -> named > 0
                    ? change.slice(from + 1)
                    : all.subList(from, Math.min(all.size(), from + Change.SLICE_TOPICS));
            unsubscribe(member, change, slices, 0, named + all.size());
        });
    }

    private void unsubscribe(Member member, Change change, IntFunction<List<Topic>> slices, int from, int total) {
        Change.inTurn(home, total - from, () -> {
            List<Topic> slice = slices.apply(from);
            unsubscribe(member, change, slice, () -> {
                if (from + slice.size() < total) {
                    unsubscribe(member, change, slices, from + slice.size(), total);
                } else {
                    finish(member, () -> change.outcome().ended(Optional.empty()));
                }
            });
        });
    }

    /** Drops one slice and acknowledges it. An empty one is acknowledged as Redis does when there is nothing to drop. */
    private void unsubscribe(Member member, Change change, List<Topic> slice, Runnable done) {
        Topic.Kind kind = change.kind();
        Set<Topic> held = new HashSet<>(slice);
        held.removeIf(topic -> !member.isSubscribedTo(topic));
        int dropped = held.size();
        drop(member, List.copyOf(held), bytes -> {
            List<byte[]> acknowledgements = new ArrayList<>();
            if (slice.isEmpty()) {
                acknowledgements.add(change.acknowledgement(kind.unsubscribe, null, member.count(kind, 0)));
            }
            for (Topic topic : slice) {
                int count = member.count(kind, held.remove(topic) ? -1 : 0);
                acknowledgements.add(change.acknowledgement(kind.unsubscribe, topic, count));
            }
            byte[] frames = Resp.concat(acknowledgements);
            feeds.fanOut.run(member.client.loop(), () -> change.outcome().advanced(frames, -dropped, -bytes));
            done.run();
        });
    }

    /** Drops what it holds ahead of a SUBSCRIBE that has not run. The callback is given those topics and the bytes freed. */
    void dropAhead(Member member, ObjLongConsumer<Set<Topic>> callback) {
        begin(member, () -> {
            Set<Topic> unused = new HashSet<>(member.ahead);
            member.ahead.clear();
            drop(member, List.copyOf(unused), bytes -> finish(member, () -> callback.accept(unused, bytes)));
        });
    }

    /** Drops all its topics, without acknowledgements. The member cannot be used again. */
    void leave(Member member, Runnable done) {
        member.leaving = true;
        begin(member, () -> leaveRest(member, member.size(), done));
    }

    private void leaveRest(Member member, int left, Runnable done) {
        if (member.attachments.isEmpty() && member.silent.isEmpty()) {
            finish(member, done);
            return;
        }
        Change.inTurn(home, left, () -> {
            List<Topic> slice = member.topics(Change.SLICE_TOPICS);
            drop(member, slice, bytes -> leaveRest(member, left - slice.size(), done));
        });
    }

    /** The member leaves the audiences only after the last message that was published in time. The callback is given the bytes freed. */
    private void drop(Member member, List<Topic> topics, LongConsumer callback) {
        List<Hold> holds = new ArrayList<>();
        long bytes = 0;
        for (Topic topic : topics) {
            int places = member.silent.remove(topic) ? 1 : 0;
            for (Attachment attachment : member.attachments) {
                UpstreamSubscription subscription = attachment.subscriptions.get(topic);
                if (subscription != null) {
                    attachment.count(subscription, -1);
                    attachment.release(subscription);
                    holds.add(new Hold(attachment, subscription));
                    places++;
                }
            }
            bytes += places * Change.cost(topic.name().length());
        }
        long freed = bytes;
        sync(
                member,
                () -> Change.inTurn(home, holds.size(), () -> {
                    holds.forEach(hold -> hold.attachment().stopListening(hold.subscription()));
                    List.copyOf(member.attachments).forEach(Attachment::vacateIfUnused);
                    callback.accept(freed);
                }));
    }

    /** Closes the clients whose subscriptions no longer cover the nodes that they need. Called on the home loop. */
    void moved() {
        Topology topology = router.topology();
        feeds.subscriptions.forEach(subscription -> {
            if (subscription.topic.kind() == Topic.Kind.SHARD
                    && topology.owner(subscription.topic.name()) != subscription.feed.node) {
                subscription.recipients().forEach(feeds.fanOut::cutOff);
            } else if (subscription.topic.mayMatchNotifications()) {
                subscription.recipients().stream()
                        .filter(attachment -> attachment.subscriptions.containsKey(subscription.topic)
                                && !covers(attachment.member, subscription.topic, topology))
                        .forEach(feeds.fanOut::cutOff);
            }
        });
    }

    private static boolean covers(Member member, Topic topic, Topology topology) {
        for (Node primary : topology.primaries()) {
            Attachment attachment = member.attachmentOn(primary);
            if (attachment == null || attachment.onReplica || !attachment.subscriptions.containsKey(topic)) {
                return false;
            }
        }
        return true;
    }
}
