package io.respool.pubsub;

import io.respool.fanout.Audience;
import io.respool.fanout.Message;
import io.respool.fanout.Recipient;
import io.respool.net.Loop;
import java.util.LinkedHashMap;
import java.util.Map;

/** One member's subscriptions on one feed. Confined to the home loop, but for what a {@link Recipient} does. */
final class Attachment implements Recipient {
    final Member member;
    final Feed feed;
    Map<Topic, UpstreamSubscription> subscriptions = new LinkedHashMap<>();

    /**
     * Whether the member's channels and patterns are here. Its attachments on other nodes give it only what a cluster does not
     * pass between nodes: shard messages and keyspace notifications.
     */
    volatile boolean main;

    /**
     * Whether its node had been demoted when it last took a topic. A replica repeats its primary's notifications, but calls
     * an expiry a deletion, so the member takes them from the primary.
     */
    volatile boolean onReplica;

    private int audiences;
    private int mostSubscriptions;

    Attachment(Member member, Feed feed) {
        this.member = member;
        this.feed = feed;
        feed.attachments.add(this);
    }

    boolean isListening() {
        return audiences > 0;
    }

    /** Holds a topic without counting as its subscriber yet. The caller sends the SUBSCRIBE. */
    UpstreamSubscription hold(Topic topic) {
        UpstreamSubscription subscription = feed.subscriptions.obtain(topic, feed);
        subscriptions.put(subscription.topic, subscription);
        mostSubscriptions = Math.max(mostSubscriptions, subscriptions.size());
        subscription.holders++;
        feed.touch(subscription);
        return subscription;
    }

    /** Begins, with 1, or ceases, with -1, to count as a subscriber in Redis. */
    void count(UpstreamSubscription subscription, int change) {
        if (counts(subscription)) {
            subscription.tally(change, 0);
            feed.touch(subscription);
        }
    }

    private boolean counts(UpstreamSubscription subscription) {
        return main || subscription.topic.kind() == Topic.Kind.SHARD;
    }

    void release(UpstreamSubscription subscription) {
        subscriptions.remove(subscription.topic);
        if (Audience.isOversized(subscriptions.size(), mostSubscriptions)) {
            subscriptions = new LinkedHashMap<>(subscriptions);
            mostSubscriptions = subscriptions.size();
        }
        subscription.holders--;
        feed.touch(subscription);
    }

    void listen(UpstreamSubscription subscription) {
        subscription.add(this);
        audiences++;
        subscription.tally(0, counts(subscription) ? 1 : 0);
    }

    void stopListening(UpstreamSubscription subscription) {
        if (subscription.remove(this)) {
            audiences--;
            subscription.tally(0, counts(subscription) ? -1 : 0);
            feed.subscriptions.prune(subscription);
        }
    }

    /** Leaves its feed and its member if it has no more use. */
    void vacateIfUnused() {
        if (subscriptions.isEmpty() && audiences == 0) {
            feed.attachments.remove(this);
            member.attachments.remove(this);
        }
    }

    @Override
    public Loop loop() {
        return member.client.loop();
    }

    @Override
    public void deliver(Message message) {
        if (message.nodeLocal ? !onReplica : main) {
            member.client.deliver(message);
        }
    }

    @Override
    public void cutOff() {
        member.client.cutOff();
    }
}
