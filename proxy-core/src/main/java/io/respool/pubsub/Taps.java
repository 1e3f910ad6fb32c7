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

/** A pool's taps, by topic. Only the home loop changes it; any thread may read it. */
final class Taps {
    private final Map<Topic, Tap> first = new ConcurrentHashMap<>();
    private final Set<Topic> patterns = ConcurrentHashMap.newKeySet();

    private final Sieve names;

    /** @param names is kept told of the topics' names */
    Taps(Sieve names) {
        this.names = names;
    }

    boolean hasPatterns() {
        return !patterns.isEmpty();
    }

    int patterns() {
        return patterns.size();
    }

    /** How many topics have a tap. */
    int size() {
        return first.size();
    }

    boolean isEmpty() {
        return first.isEmpty();
    }

    List<Tap> of(Topic topic) {
        List<Tap> taps = new ArrayList<>(1);
        for (Tap tap = first.get(topic); tap != null; tap = tap.next) {
            taps.add(tap);
        }
        return taps;
    }

    @Nullable
    Tap find(Topic topic, Feed feed) {
        Tap tap = first.get(topic);
        while (tap != null && tap.feed != feed) {
            tap = tap.next;
        }
        return tap;
    }

    /** The topics with a tap that get what is published to that channel or shard channel. */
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

    void forEach(Consumer<Tap> action) {
        for (Tap head : first.values()) {
            for (Tap tap = head; tap != null; tap = tap.next) {
                action.accept(tap);
            }
        }
    }

    /** The topic's tap on that feed, which is made if there is none. */
    Tap obtain(Topic topic, Feed feed) {
        Tap tap = find(topic, feed);
        if (tap == null) {
            Tap head = first.get(topic);
            tap = new Tap(head == null ? topic : head.topic, feed);
            tap.next = head;
            if (head == null) {
                names.add(topic.name());
            }
            first.put(tap.topic, tap);
            if (topic.kind() == Topic.Kind.PATTERN) {
                patterns.add(tap.topic);
            }
        }
        return tap;
    }

    /** Forgets the tap if nobody holds it or listens to it, and Redis has been told. */
    void prune(Tap tap) {
        if (tap.holders > 0 || !tap.recipients().isEmpty() || tap.subscribed || tap.markers != 0) {
            return;
        }
        Tap head = first.get(tap.topic);
        Tap next = tap.next;
        if (head == tap && next == null) {
            first.remove(tap.topic);
            names.remove(tap.topic.name());
            patterns.remove(tap.topic);
        } else if (head == tap && next != null) {
            first.put(tap.topic, next);
        }
        for (Tap before = head; before != null; before = before.next) {
            if (before.next == tap) {
                before.next = next;
            }
        }
    }
}
