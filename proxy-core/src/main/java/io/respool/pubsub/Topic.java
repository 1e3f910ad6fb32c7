package io.respool.pubsub;

import io.respool.resp.Glob;
import io.respool.resp.Reply;
import java.util.List;

/** A channel, pattern or shard channel. */
record Topic(Kind kind, String name) {
    /** How the channels of keyspace notifications begin. The last stands for all of the form {@code __subkey…@}. */
    private static final List<String> NOTIFICATIONS = List.of("__keyspace@", "__keyevent@", "__subkey");

    /** The three kinds differ in the letter before their commands and messages. */
    enum Kind {
        CHANNEL(""),
        PATTERN("p"),
        SHARD("s");

        final String subscribe;
        final String unsubscribe;

        Kind(String letter) {
            subscribe = letter + "subscribe";
            unsubscribe = letter + "unsubscribe";
        }

        /** The kind that a command or message with that name is about. */
        static Kind of(String word) {
            return word.startsWith("p") ? PATTERN : word.startsWith("s") && !word.equals("subscribe") ? SHARD : CHANNEL;
        }
    }

    /** The topic that a message or an acknowledgement with those elements is about. */
    static Topic of(List<Reply> parts) {
        return parts.size() < 2
                ? new Topic(Kind.CHANNEL, "")
                : new Topic(Kind.of(parts.get(0).text()), parts.get(1).text());
    }

    /** Whether it may match keyspace notifications, which a cluster does not pass between nodes. */
    boolean mayMatchNotifications() {
        if (kind != Kind.PATTERN) {
            return kind == Kind.CHANNEL && isNotification(name);
        }
        if (name.isEmpty() || "_*?[\\".indexOf(name.charAt(0)) < 0) {
            return false;
        }
        String prefix = Glob.literalPrefix(name);
        return prefix.equals(name)
                ? isNotification(name)
                : NOTIFICATIONS.stream().anyMatch(start -> start.startsWith(prefix) || prefix.startsWith(start));
    }

    static boolean isNotification(String channel) {
        return channel.startsWith("__")
                && channel.contains("@")
                && NOTIFICATIONS.stream().anyMatch(channel::startsWith);
    }
}
