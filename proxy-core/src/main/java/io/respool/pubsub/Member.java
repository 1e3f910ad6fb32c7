package io.respool.pubsub;

import io.respool.fanout.Recipient;
import io.respool.node.Node;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One client's subscriptions. One operation at a time may use them: a command of the client's, its leaving, or a
 * {@link Move}. Confined to the home loop.
 */
final class Member {
    final Recipient client;
    final List<Attachment> attachments = new ArrayList<>(1);

    /** The topics that it holds without Redis, and on which nothing ever comes. */
    final Set<Topic> silent = new LinkedHashSet<>(0);

    /** The topics that it holds ahead of a transaction's SUBSCRIBE, and has not been told of. */
    final Set<Topic> ahead = new HashSet<>(0);

    /** Set, on the client's loop, once it no longer waits for any answer. */
    volatile boolean leaving;

    private final ArrayDeque<Runnable> waiting = new ArrayDeque<>(1);
    private boolean busy;
    private int shardChannels;
    private int others;

    Member(Recipient client) {
        this.client = client;
    }

    /** Starts the operation in its turn. It must end with {@link #finished}. */
    void begin(Runnable operation) {
        if (busy) {
            waiting.add(operation);
        } else {
            busy = true;
            operation.run();
        }
    }

    void finished() {
        busy = false;
        Runnable next = waiting.poll();
        if (next != null) {
            begin(next);
        }
    }

    boolean isBusy() {
        return busy;
    }

    /** Changes the count that Redis gives in acknowledgements of that kind, and returns it. */
    int count(Topic.Kind kind, int change) {
        return kind == Topic.Kind.SHARD ? (shardChannels += change) : (others += change);
    }

    int size() {
        return shardChannels + others;
    }

    boolean holds(Topic topic) {
        for (Attachment attachment : attachments) {
            if (attachment.subscriptions.containsKey(topic)) {
                return true;
            }
        }
        return silent.contains(topic);
    }

    /** Whether it is in the topic's audience, as it is until Redis has been told that it leaves. */
    boolean listensTo(Topic topic) {
        for (Attachment attachment : attachments) {
            UpstreamSubscription subscription = attachment.feed.subscriptions.find(topic, attachment.feed);
            if (subscription != null && subscription.recipients().contains(attachment)) {
                return true;
            }
        }
        return false;
    }

    /** Whether it is subscribed as far as its client knows. */
    boolean isSubscribedTo(Topic topic) {
        return holds(topic) && !ahead.contains(topic);
    }

    /** Up to that many of the topics that it holds. */
    List<Topic> topics(int most) {
        Set<Topic> topics = new LinkedHashSet<>();
        Stream.concat(Stream.of(silent), attachments.stream().map(attachment -> attachment.subscriptions.keySet()))
                .forEach(some -> some.stream().limit(most - topics.size()).forEach(topics::add));
        return List.copyOf(topics);
    }

    List<Topic> topicsOf(Topic.Kind kind) {
        Stream<Topic> held = attachments.stream()
                .filter(attachment -> attachment.main || kind == Topic.Kind.SHARD)
                .flatMap(attachment -> attachment.subscriptions.keySet().stream());
        return Stream.concat(silent.stream(), held)
                .filter(topic -> topic.kind() == kind && !ahead.contains(topic))
                .toList();
    }

    @Nullable
    Attachment attachmentOn(Node node) {
        return attachments.stream()
                .filter(attachment -> attachment.feed.node == node)
                .findFirst()
                .orElse(null);
    }

    @Nullable
    Attachment mainAttachment() {
        return attachments.stream()
                .filter(attachment -> attachment.main)
                .findFirst()
                .orElse(null);
    }
}
