package io.respool.pubsub;

import io.respool.fanout.Audience;
import org.jspecify.annotations.Nullable;

/**
 * One topic on one feed. An attachment <i>holds</i> it from before its SUBSCRIBE is sent until its UNSUBSCRIBE is, and is in its
 * audience from Redis's answer to the one until Redis's answer to the other. Changed only on the home loop.
 */
final class UpstreamSubscription extends Audience<Attachment> {
    final Topic topic;
    final Feed feed;

    /** The same topic on another feed. */
    volatile @Nullable UpstreamSubscription next;

    int holders;

    /** The holders that count as subscribers here. A member that holds a topic on several feeds counts on one. */
    volatile int counted;

    /** How many of those that count are in the audience. */
    volatile int listening;

    /** Whether Redis has acknowledged it, and has not been told to drop it. */
    volatile boolean subscribed;

    /** The {@link Markers} that Redis has been asked for. */
    volatile int markers;

    private int second;
    private int bytesInSecond;

    UpstreamSubscription(Topic topic, Feed feed) {
        this.topic = topic;
        this.feed = feed;
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // Other threads only read.
    void tally(int moreCounted, int moreListening) {
        counted += moreCounted;
        listening += moreListening;
    }

    /** Counts a message, and says whether this one takes the bytes of the current second to the threshold. */
    boolean meter(long nanos, int bytes, long threshold) {
        int current = (int) (nanos / 1_000_000_000);
        int before = current == second ? bytesInSecond : 0;
        second = current;
        bytesInSecond = (int) Math.min(Integer.MAX_VALUE, (long) before + bytes);
        return before < threshold && bytesInSecond >= threshold;
    }
}
