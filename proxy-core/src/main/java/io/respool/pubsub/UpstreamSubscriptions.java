package io.respool.pubsub;

import io.respool.resp.Glob;
import io.respool.resp.Sieve;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A pool's subscriptions, by topic. Only the home loop changes it; any thread may read it. */
final class UpstreamSubscriptions {
    private final Map<Topic, UpstreamSubscription> first = new ConcurrentHashMap<>();
    private final Set<Topic> patterns = ConcurrentHashMap.newKeySet();

    private final Sieve names;

    /** @param names is kept told of the topics' names */
    UpstreamSubscriptions(Sieve names) {
        this.names = names;
    }

    boolean hasPatterns() {
        return !patterns.isEmpty();
    }

    int patterns() {
        return patterns.size();
    }

    /** How many topics have a subscription. */
    int size() {
        return first.size();
    }

    boolean isEmpty() {
        return first.isEmpty();
    }

    List<UpstreamSubscription> of(Topic topic) {
        List<UpstreamSubscription> subscriptions = new ArrayList<>(1);
        for (UpstreamSubscription subscription = first.get(topic);
                subscription != null;
                subscription = subscription.next) {
            subscriptions.add(subscription);
        }
        return subscriptions;
    }

    @Nullable
    UpstreamSubscription find(Topic topic, Feed feed) {
        UpstreamSubscription subscription = first.get(topic);
        while (subscription != null && subscription.feed != feed) {
            subscription = subscription.next;
        }
        return subscription;
    }

    /** The topics with a subscription that get what is published to that channel or shard channel. */
    List<Topic> matching(Topic channel) {
        List<Topic> topics = new ArrayList<>(0);
        if (first.containsKey(channel)) {
            topics.add(channel);
        }
        if (channel.kind() == Topic.Kind.CHANNEL && !patterns.isEmpty()) {
            for (Topic pattern : patterns) {
                if (Glob.matches(pattern.name(), channel.name())) {
                    topics.add(pattern);
                }
            }
        }
        return topics;
    }

    void forEach(Consumer<UpstreamSubscription> action) {
        for (UpstreamSubscription head : first.values()) {
            for (UpstreamSubscription subscription = head; subscription != null; subscription = subscription.next) {
                action.accept(subscription);
            }
        }
    }

    /** The topic's subscription on that feed, which is made if there is none. */
    UpstreamSubscription obtain(Topic topic, Feed feed) {
        UpstreamSubscription subscription = find(topic, feed);
        if (subscription == null) {
            UpstreamSubscription head = first.get(topic);
            subscription = new UpstreamSubscription(head == null ? topic : head.topic, feed);
            subscription.next = head;
            if (head == null) {
                names.add(topic.name());
            }
            first.put(subscription.topic, subscription);
            if (topic.kind() == Topic.Kind.PATTERN) {
                patterns.add(subscription.topic);
            }
        }
        return subscription;
    }

    /** Forgets the subscription if nobody holds it or listens to it, and Redis has been told. */
    void prune(UpstreamSubscription subscription) {
        if (subscription.holders > 0
                || !subscription.recipients().isEmpty()
                || subscription.subscribed
                || subscription.markers != 0) {
            return;
        }
        UpstreamSubscription head = first.get(subscription.topic);
        UpstreamSubscription next = subscription.next;
        if (head == subscription && next == null) {
            first.remove(subscription.topic);
            names.remove(subscription.topic.name());
            patterns.remove(subscription.topic);
        } else if (head == subscription && next != null) {
            first.put(subscription.topic, next);
        }
        for (UpstreamSubscription before = head; before != null; before = before.next) {
            if (before.next == subscription) {
                before.next = next;
            }
        }
    }
}
