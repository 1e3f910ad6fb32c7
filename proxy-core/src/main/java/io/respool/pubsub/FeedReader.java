package io.respool.pubsub;

import io.respool.node.Node;
import io.respool.node.OwnConnection;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Takes what comes on one pub/sub connection, whose links are one feed each. Confined to the home loop. */
final class FeedReader implements OwnConnection.Listener {
    private static final Pattern MESSAGE_START =
            Pattern.compile("[*>]\\d\r\n\\$\\d\r\n([ps]?message)\r\n\\$(\\d{1,9})\r\n");

    private final Feeds feeds;
    private @Nullable Feed feed;

    FeedReader(Feeds feeds) {
        this.feeds = feeds;
    }

    /** The feed of its present link; null before the first and after the last. */
    @Nullable
    Feed feed() {
        return feed;
    }

    void carry(@Nullable Feed next) {
        feed = next;
    }

    @Override
    public boolean push(Node node, Reply frame) {
        return take(frame, frame.elements());
    }

    /** As {@link #push}, with the frame's elements at hand. */
    boolean take(Reply frame, List<Reply> parts) {
        String word = parts.size() < 3 ? "" : parts.get(0).text();
        Feed current = feed;
        if (current == null || !(word.endsWith("message") || word.endsWith("subscribe"))) {
            return false;
        }
        String name = parts.get(1).text();
        if (word.endsWith("message")) {
            deliver(current, new Topic(Topic.Kind.of(word), name), parts, frame.bytes());
            return true;
        }
        FeedWire.Ack ack = current.wire.acknowledged(word, name);
        if (ack == FeedWire.Ack.UNASKED && word.equals(Topic.Kind.SHARD.unsubscribe)) {
            // Redis has ended the subscription, because its slot has moved.
            UpstreamSubscription subscription = feeds.subscriptions.find(new Topic(Topic.Kind.SHARD, name), current);
            if (subscription != null) {
                subscription.subscribed = false;
                subscription.recipients().forEach(feeds.fanOut::cutOff);
            }
        }
        return ack != FeedWire.Ack.LAST;
    }

    private void deliver(Feed current, Topic topic, List<Reply> parts, byte[] frame) {
        UpstreamSubscription subscription = feeds.subscriptions.find(topic, current);
        if (subscription == null) {
            return;
        }
        boolean nodeLocal = topic.kind() == Topic.Kind.SHARD
                || Topic.isNotification(
                        topic.kind() == Topic.Kind.PATTERN ? parts.get(2).text() : topic.name());
        feeds.fanOut.send(subscription, frame, nodeLocal);
        if (current.move != null) {
            current.move.passed(current, topic, frame);
        }
        feeds.isolation.meter(subscription, frame.length);
    }

    /** A message did not fit in the ledger. Only its own subscribers are closed, if its start tells who they are. */
    @Override
    public boolean skipped(Node node, byte[] head) {
        Feed current = feed;
        String text = new String(head, Resp.BYTES);
        Matcher start = MESSAGE_START.matcher(text);
        int end = start.lookingAt() ? start.end() + Integer.parseInt(start.group(2)) : Integer.MAX_VALUE;
        if (current == null || end > text.length()) {
            return false;
        }
        UpstreamSubscription subscription = feeds.subscriptions.find(
                new Topic(Topic.Kind.of(start.group(1)), text.substring(start.end(), end)), current);
        if (subscription != null) {
            subscription.recipients().forEach(feeds.fanOut::cutOff);
            if (current.move != null) {
                current.move.missed(subscription.topic);
            }
            feeds.isolation.meter(subscription, Integer.MAX_VALUE);
        }
        return true;
    }

    @Override
    public boolean holdsState(Node node) {
        return feed != null && !feed.attachments.isEmpty();
    }

    @Override
    public void askedBack(Node node) {
        if (feed != null) {
            feeds.isolation.askedBack(feed);
        }
    }

    @Override
    public void lost(Node node) {

        if (feed != null) {
            feeds.lost(this, feed);
        }
    }
}
