package io.respool.pubsub;

import io.respool.resp.Glob;
import java.util.List;

/** A channel, pattern or shard channel. */
public record Topic(Kind kind, String name) {
    private static final List<String> NOTIFICATIONS = List.of("__keyspace@", "__keyevent@");

    /** The three kinds differ in the letter before their commands and messages. */
    public enum Kind {
        CHANNEL(""),
        PATTERN("p"),
        SHARD("s");

        private final String letter;

        Kind(String letter) {
            this.letter = letter;
        }

        /** The kind that a command or message with that name is about. */
        public static Kind of(String word) {
            return word.startsWith("p") ? PATTERN : word.startsWith("s") && !word.equals("subscribe") ? SHARD : CHANNEL;
        }

        public String subscribe() {
            return letter + "subscribe";
        }

        public String unsubscribe() {
            return letter + "unsubscribe";
        }
    }

    /** Whether it may match keyspace notifications, which a cluster does not pass between nodes. */
    boolean mayMatchNotifications() {
        String prefix = kind == Kind.PATTERN ? Glob.literalPrefix(name) : name;
        return kind != Kind.SHARD
                && (isNotification(prefix)
                        || (!prefix.equals(name)
                                && NOTIFICATIONS.stream().anyMatch(start -> start.startsWith(prefix))));
    }

    static boolean isNotification(String channel) {
        return NOTIFICATIONS.stream().anyMatch(channel::startsWith);
    }
}
