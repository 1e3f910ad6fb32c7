package io.respool.pubsub;

import io.respool.command.Command;
import io.respool.command.ScriptText;
import io.respool.feature.Statement;
import io.respool.resp.Request;
import io.respool.route.Scripts;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Tells which topics a client's commands are about to make heavy: by publishing much, or by running a script that may.
 * A wrong guess costs only a connection. Thread-safe.
 */
final class BurstEstimator {
    private static final int MOST_ARGUMENTS = 256;

    private final UpstreamSubscriptions subscriptions;
    private final Isolation isolation;
    private final Scripts scripts;

    BurstEstimator(UpstreamSubscriptions subscriptions, Isolation isolation, Scripts scripts) {
        this.scripts = scripts;
        this.subscriptions = subscriptions;
        this.isolation = isolation;
    }

    /** What these commands together may publish to the topics that have subscribers here. */
    Burst burstOf(List<Statement> statements) {
        Set<Topic> topics = new LinkedHashSet<>();
        Map<Topic, Long> published = new HashMap<>();
        for (Statement statement : statements) {
            Request request = statement.request();
            Topic channel = Counts.channelOf(statement.command(), request);
            if (channel != null) {
                published.merge(channel, (long) request.bytes().length, Long::sum);
            } else if (statement.command().has(Command.SCRIPT)) {
                topics.addAll(heavyTopicsOfScript(statement.command(), request));
            }
        }
        Map<Topic, Long> received = new HashMap<>();
        published.forEach((channel, bytes) ->
                subscriptions.matching(channel).forEach(topic -> received.merge(topic, bytes, Long::sum)));
        received.forEach((topic, bytes) -> {
            if (bytes >= isolation.heavyBytes()) {
                topics.add(topic);
            }
        });
        long total = received.values().stream().mapToLong(Long::longValue).sum();
        return new Burst(topics, total >= isolation.heavyBytes() ? received : Map.of());
    }

    /** Any string in the script or among its arguments may be the channel. */
    List<Topic> heavyTopicsOfScript(Command command, Request request) {
        boolean mayPublish = request.size() >= 3
                && (command.has(Command.SCRIPT_TEXT)
                        ? ScriptText.mentionsPublish(request.bytes(), request.offset(1), request.length(1))
                        : scripts.anyPublishes());
        ScriptText script = mayPublish ? scripts.calledBy(command, request) : null;
        if (script == null
                || !script.publishes()
                || !(script.multiplies() || request.bytes().length >= isolation.heavyBytes())) {
            return List.of();
        }
        List<String> names = new ArrayList<>(script.strings());
        for (int i = 3; i < Math.min(request.size(), MOST_ARGUMENTS); i++) {
            if (request.length(i) <= ScriptText.LONGEST_STRING) {
                names.add(request.get(i));
            }
        }
        List<Topic> topics = new ArrayList<>();
        for (String name : names) {
            topics.addAll(subscriptions.matching(new Topic(Topic.Kind.CHANNEL, name)));
            topics.addAll(subscriptions.matching(new Topic(Topic.Kind.SHARD, name)));
        }
        return topics;
    }
}
