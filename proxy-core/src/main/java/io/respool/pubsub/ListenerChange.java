package io.respool.pubsub;

import io.respool.command.Command;
import io.respool.feature.Statement;
import io.respool.resp.Glob;
import io.respool.resp.Request;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What some commands of one client's change about what it listens to, and so which commands of others they concern.
 *
 * @param client its id
 * @param channels the sorted hashes of the channels and shard channels that are named. A collision costs only a wait
 * @param traits those of the commands that it may hear though they name no channel
 * @param leaving the member that drops topics without naming them, if there is one
 */
@SuppressWarnings("ArrayRecordComponent") // It is never compared or changed.
record ListenerChange(
        long client,
        int[] channels,
        List<String> patterns,
        int traits,
        @Nullable Member leaving) {
    static ListenerChange departureOf(long client, Member member) {
        return new ListenerChange(client, new int[0], List.of(), 0, member);
    }

    static ListenerChange of(long client, List<Statement> commands, @Nullable Member member) {
        IntStream.Builder channels = IntStream.builder();
        List<String> patterns = new ArrayList<>();
        int traits = 0;
        boolean leaves = false;
        for (Statement statement : commands) {
            Command command = statement.command();
            Request request = statement.request();
            if (command.is("client")) {
                boolean broadcast = IntStream.range(3, request.size())
                        .anyMatch(i -> request.keyword(i).equals("bcast"));
                traits |= broadcast ? Command.WRITES | Command.SCRIPT : 0;
            } else {
                Topic.Kind kind = Topic.Kind.of(command.name());
                leaves |= request.size() == 1;
                for (int i = 1; i < request.size(); i++) {
                    Topic topic = new Topic(kind, request.get(i));
                    if (kind == Topic.Kind.PATTERN) {
                        patterns.add(topic.name());
                    } else {
                        channels.add(topic.name().hashCode());
                    }
                    if (command.is(kind.subscribe)) {
                        // Any script may publish to any channel.
                        traits |= Command.SCRIPT | (topic.mayMatchNotifications() ? Command.WRITES : 0);
                    }
                }
            }
        }
        return new ListenerChange(
                client, channels.build().sorted().toArray(), patterns, traits, leaves ? member : null);
    }

    boolean isEmpty() {
        return traits == 0 && !changesTopics();
    }

    boolean changesTopics() {
        return channels.length > 0 || !patterns.isEmpty() || leaving != null;
    }

    /** Whether it names that channel or shard channel, or a pattern that matches it. */
    boolean names(Topic channel) {
        if (Arrays.binarySearch(channels, channel.name().hashCode()) >= 0) {
            return true;
        }
        for (int i = 0; channel.kind() == Topic.Kind.CHANNEL && i < patterns.size(); i++) {
            if (Glob.matches(patterns.get(i), channel.name())) {
                return true;
            }
        }
        return false;
    }
}
