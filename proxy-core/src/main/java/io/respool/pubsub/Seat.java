package io.respool.pubsub;

import io.respool.net.Loop;
import java.util.LinkedHashMap;
import java.util.Map;

/** One member's taps on one feed. Confined to the home loop, but for what a {@link Recipient} does. */
final class Seat implements Recipient {
    final Member member;
    final Feed feed;
    Map<Topic, Tap> taps = new LinkedHashMap<>();

    /**
     * Whether the member's channels and patterns are here. Its seats on other nodes give it only what a cluster does not
     * pass between nodes: shard messages and keyspace notifications.
     */
    volatile boolean main;

    /**
     * Whether its node had been demoted when it last took a topic. A replica repeats its primary's notifications, but calls
     * an expiry a deletion, so the member takes them from the primary.
     */
    volatile boolean onReplica;

    private int audiences;
    private int mostTaps;

    Seat(Member member, Feed feed) {
        this.member = member;
        this.feed = feed;
        feed.seats.add(this);
    }

    boolean isListening() {
        return audiences > 0;
    }

    /** Holds a topic without counting as its subscriber yet. The caller sends the SUBSCRIBE. */
    Tap hold(Topic topic) {
        Tap tap = feed.taps.obtain(topic, feed);
        taps.put(tap.topic, tap);
        mostTaps = Math.max(mostTaps, taps.size());
        tap.holders++;
        feed.touch(tap);
        return tap;
    }

    /** Begins, with 1, or ceases, with -1, to count as a subscriber in Redis. */
    void count(Tap tap, int change) {
        if (counts(tap)) {
            tap.tally(change, 0);
            feed.touch(tap);
        }
    }

    private boolean counts(Tap tap) {
        return main || tap.topic.kind() == Topic.Kind.SHARD;
    }

    void release(Tap tap) {
        taps.remove(tap.topic);
        if (Audience.isOversized(taps.size(), mostTaps)) {
            taps = new LinkedHashMap<>(taps);
            mostTaps = taps.size();
        }
        tap.holders--;
        feed.touch(tap);
    }

    void listen(Tap tap) {
        tap.add(this);
        audiences++;
        tap.tally(0, counts(tap) ? 1 : 0);
    }

    void stopListening(Tap tap) {
        if (tap.remove(this)) {
            audiences--;
            tap.tally(0, counts(tap) ? -1 : 0);
            feed.taps.prune(tap);
        }
    }

    /** Leaves its feed and its member if it has no more use. */
    void vacateIfUnused() {
        if (taps.isEmpty() && audiences == 0) {
            feed.seats.remove(this);
            member.seats.remove(this);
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
