package io.respool.pubsub;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What one command or transaction is about to publish. Redis queues all of it before it writes any, once for each topic
 * on a link. Its methods that look at feeds are for the home loop.
 *
 * @param heavy the topics that it may make heavy
 * @param bytes how much each topic gets, where that is known and the sum is large
 */
record Burst(Set<Topic> heavy, Map<Topic, Long> bytes) {
    static final Burst NONE = new Burst(Set.of(), Map.of());

    boolean isEmpty() {
        return heavy.isEmpty() && bytes.isEmpty();
    }

    /** How much each feed would get. */
    Map<Feed, Long> loads(UpstreamSubscriptions subscriptions) {
        Map<Feed, Long> loads = new LinkedHashMap<>();
        bytes.forEach((topic, size) -> subscriptions.of(topic).stream()
                .filter(subscription -> subscription.holders > 0 && !subscription.feed.isEnded())
                .forEach(subscription -> loads.merge(subscription.feed, size, Long::sum)));
        return loads;
    }

    /**
     * The attachments of the source that the target can take without getting more than so many bytes. One that gets more than
     * that by itself would be closed on any link, so it goes only where it harms nobody else.
     *
     * @param target null for a feed that is empty
     */
    List<Attachment> attachmentsToMove(Feed source, @Nullable Feed target, long most) {
        Set<Topic> carried = new HashSet<>(bytes.keySet());
        carried.removeIf(topic -> target == null || target.subscriptions.find(topic, target) == null);
        long load = sum(carried);
        List<Attachment> attachments = new ArrayList<>();
        for (Attachment attachment : source.attachments) {
            Set<Topic> topics = new HashSet<>();
            attachment.subscriptions.keySet().stream()
                    .filter(bytes::containsKey)
                    .forEach(topics::add);
            long own = sum(topics);
            topics.removeAll(carried);
            long more = sum(topics);
            if (own > most ? load == 0 || more == 0 : own > 0 && load + more <= most) {
                attachments.add(attachment);
                carried.addAll(topics);
                load += more;
            }
        }
        // Moving them all would only move the burst.
        return attachments.size() == source.attachments.size() ? List.of() : attachments;
    }

    private long sum(Set<Topic> topics) {
        return topics.stream().mapToLong(topic -> bytes.getOrDefault(topic, 0L)).sum();
    }
}
