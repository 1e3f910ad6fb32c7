package io.respool.pubsub;

import io.respool.resp.Resp;
import io.respool.resp.Sha1;
import io.respool.route.Slots;

/**
 * Lets any proxy count the subscribers behind all others, with nothing stored in Redis.
 *
 * <p>Redis counts an upstream subscription as one subscriber. One that stands for more also subscribes to <i>markers</i>: channels that
 * nobody publishes to, one for each bit that is set in the difference. The true count is then Redis's count of the
 * channel, plus its count of each marker times that bit's value. The markers go with the link, so a proxy that dies
 * leaves none.
 */
final class Markers {
    /** How many markers a channel has. */
    static final int COUNT = 21;

    /** The last marker counts as minus one, for a subscription whose subscribers are all counted on another. */
    private static final int MINUS = COUNT - 1;

    private static final String SUFFIX = "\0respool:";
    private static final int LONGEST_NAME = 128;

    private Markers() {}

    /** The markers, as a mask, of a subscription that stands for that many subscribers. */
    static int of(int subscribers) {
        return subscribers == 0 ? 1 << MINUS : Math.min(subscribers - 1, (1 << MINUS) - 1);
    }

    /** What the markers in a mask add to the count. */
    static int weight(int mask) {
        return (mask & ((1 << MINUS) - 1)) - (mask >>> MINUS);
    }

    /** What all the names of a channel's markers begin with. That of a shard channel is in the same slot. */
    static String stem(Topic topic) {
        String name = topic.name();
        String tag = topic.kind() == Topic.Kind.SHARD ? "{" + Tags.BY_SLOT[Slots.of(name)] + "}" : "";
        return tag + (name.length() > LONGEST_NAME ? name.substring(0, LONGEST_NAME) + Sha1.of(name) : name) + SUFFIX;
    }

    static boolean isMarker(String channel) {
        int suffix = channel.lastIndexOf(SUFFIX);
        return suffix >= 0 && Resp.integerOrNull(channel.substring(suffix + SUFFIX.length())) != null;
    }

    /** For each slot, a number whose digits hash to it. Made on first use. */
    private static final class Tags {
        static final int[] BY_SLOT = new int[Slots.COUNT];

        static {
            for (int tag = 1, missing = Slots.COUNT; missing > 0; tag++) {
                int slot = Slots.of(Integer.toString(tag));
                if (BY_SLOT[slot] == 0) {
                    BY_SLOT[slot] = tag;
                    missing--;
                }
            }
        }
    }
}
