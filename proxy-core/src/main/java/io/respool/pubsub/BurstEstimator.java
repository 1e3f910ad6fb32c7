package io.respool.pubsub;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.respool.command.Command;
import io.respool.feature.Statement;
import io.respool.resp.Request;
import io.respool.resp.Sha1;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Tells which topics a client's commands are about to make heavy: by publishing much, or by running a script that may.
 * A wrong guess costs only a connection. Thread-safe.
 */
final class BurstEstimator {
    private static final int MOST_SCRIPTS = 1024;
    private static final int MOST_ARGUMENTS = 256;

    private final UpstreamSubscriptions subscriptions;
    private final Isolation isolation;

    /** The scripts that publish, by SHA-1, and the libraries that do, by each string in them that may name a function. */
    private final Cache<String, ScriptText> scripts = Caffeine.newBuilder()
            .maximumSize(MOST_SCRIPTS)
            .executor(Runnable::run)
            .build();

    BurstEstimator(UpstreamSubscriptions subscriptions, Isolation isolation) {
        this.subscriptions = subscriptions;
        this.isolation = isolation;
    }

    /** Reads the script of a SCRIPT LOAD or FUNCTION LOAD, so that it is known when it is called. */
    void learn(Command command, Request request) {
        boolean library = command.is("function|load");
        if (library
                || (command.name().startsWith("script") && request.keyword(1).equals("load"))) {
            ScriptText script = read(request, request.size() - 1);
            if (script != null && library) {
                script.strings().forEach(name -> scripts.put(name.toLowerCase(Locale.ROOT), script));
            }
        }
    }

    private @Nullable ScriptText read(Request request, int index) {
        if (!ScriptText.mentionsPublish(request.bytes(), request.offset(index), request.length(index))) {
            return null;
        }
        String text = request.get(index);
        return scripts.get(Sha1.of(text), unused -> ScriptText.of(text));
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

    /** Whether it knows of a script that publishes. */
    boolean knowsScripts() {
        return scripts.estimatedSize() > 0;
    }

    /** Any string in the script or among its arguments may be the channel. */
    List<Topic> heavyTopicsOfScript(Command command, Request request) {
        boolean hasText = command.has(Command.SCRIPT_TEXT);
        if (request.size() < 3 || (!hasText && !knowsScripts())) {
            return List.of();
        }
        ScriptText script = hasText ? read(request, 1) : scripts.getIfPresent(request.keyword(1));
        if (script == null || !(script.multiplies() || request.bytes().length >= isolation.heavyBytes())) {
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
