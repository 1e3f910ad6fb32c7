package io.respool.tracking;

import io.respool.connection.Budget;
import io.respool.net.Countdown;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.node.OwnConnection;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Has each primary report the keys under the prefixes that BCAST clients follow. That takes a connection apart from
 * control. It is borrowed, so that a flood of keys cannot break the limit that Redis sets for subscribers; only where none
 * can be had is it the pub/sub connection. Its state is on the home loop.
 */
final class Prefixes {
    private static final byte[] OFF = Resp.command("CLIENT", "TRACKING", "off");
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** Redis can only drop all prefixes at once, and may lose reports in that. So unused ones stay until they cost this much. */
    private static final int MOST_UNWANTED_KEYS = 10_000;

    private static final int MOST_UNUSED_PREFIXES = 64;

    /** One node's reports. */
    private final class Reporter implements OwnConnection.Listener {
        final Node node;
        final OwnConnection connection;

        /** None of them begins with another. */
        final TreeSet<String> asked = new TreeSet<>();

        Reporter(Node node, boolean borrows) {
            this.node = node;
            OwnConnection borrowed = borrows ? node.borrow(Budget.Use.PUBSUB, this) : null;
            connection = borrowed == null ? node.pubsub() : borrowed;
        }

        boolean isShared() {
            return connection == node.pubsub();
        }

        @Override
        public boolean push(Node from, Reply frame) {
            List<Reply> parts = frame.type() == '>' ? frame.elements() : List.of();
            if (parts.size() == 2) {
                reported(parts.get(1));
            }
            return frame.type() == '>';
        }

        @Override
        public void lost(Node from) {
            if (close(this)) {
                caching.flushFollowers();
            }
        }

        @Override
        public void askedBack(Node from) {
            if (close(this)) {
                reporters.put(node, new Reporter(node, false));
                renew(node);
            }
        }
    }

    private final Router router;
    private final Loop home;
    private final Caching caching;

    /** How many clients follow each prefix. */
    private final TreeMap<String, Integer> followed = new TreeMap<>();

    private final Map<Node, Reporter> reporters = new HashMap<>();
    private final Deadline retry;
    private long unwantedKeys;
    private int droppedPrefixes;

    Prefixes(Router router, Caching caching) {
        this.router = router;
        this.caching = caching;
        home = router.upstreams().homeLoop();
        retry = new Deadline(home);
        home.execute(() -> home.startTicking(now -> tick()));
    }

    /** Calls back once the prefixes are reported, or with an error. {@link #release} must follow either way. Any thread may call it. */
    void acquire(List<String> prefixes, Consumer<Optional<Reply>> callback) {
        home.execute(() -> {
            prefixes.forEach(prefix -> followed.merge(prefix, 1, Integer::sum));
            List<Reply> failures = new ArrayList<>();
            Countdown answers =
                    new Countdown(() -> callback.accept(failures.stream().findFirst()));
            for (Node node : router.topology().primaries()) {
                ask(node, prefixes, answers.then(error -> error.ifPresent(failures::add)));
            }
            answers.start();
        });
    }

    /** Any thread may call it. */
    void release(List<String> prefixes) {
        home.execute(() -> {
            prefixes.forEach(
                    prefix -> followed.computeIfPresent(prefix, (unused, count) -> count == 1 ? null : count - 1));
            long dropped =
                    prefixes.stream().filter(prefix -> !isFollowed(prefix)).count();
            droppedPrefixes += (int) dropped;
            if (followed.isEmpty()) {
                List.copyOf(reporters.values()).forEach(this::close);
                droppedPrefixes = 0;
                unwantedKeys = 0;
            } else if (droppedPrefixes > MOST_UNUSED_PREFIXES + followed.size()
                    || (dropped > 0 && reporters.values().stream().anyMatch(Reporter::isShared))) {
                dropUnused();
            }
        });
    }

    private void dropUnused() {
        unwantedKeys = 0;
        droppedPrefixes = 0;
        List.copyOf(reporters.keySet()).forEach(this::renew);
    }

    /** Whether the text begins with a followed prefix. */
    private boolean isFollowed(String text) {
        for (String prefix = followed.floorKey(text); prefix != null; ) {
            if (text.startsWith(prefix)) {
                return true;
            }
            prefix = followed.floorKey(text.substring(0, Arrays.mismatch(text.toCharArray(), prefix.toCharArray())));
        }
        return false;
    }

    private void renew(Node node) {
        ask(node, null, error -> {});
    }

    /** Adds prefixes to those that the node reports. For null, or if Redis would find an overlap, it starts anew with all. */
    private void ask(Node node, @Nullable List<String> more, Consumer<Optional<Reply>> callback) {
        Reporter reporter = reporters.computeIfAbsent(node, unused -> new Reporter(node, true));
        boolean anew = more == null
                || reporter.asked.isEmpty()
                || more.stream()
                        .anyMatch(prefix -> Stream.ofNullable(reporter.asked.higher(prefix))
                                .anyMatch(next -> next.startsWith(prefix)));
        List<byte[]> commands =
                new ArrayList<>(List.of(anew ? OFF : node.quirks().noOp()));
        if (anew) {
            reporter.asked.clear();
        }
        List<String> words = new ArrayList<>();
        for (String prefix : anew ? followed.keySet() : new TreeSet<>(Objects.requireNonNull(more))) {
            String shorter = reporter.asked.floor(prefix);
            if (shorter == null || !prefix.startsWith(shorter)) {
                reporter.asked.add(prefix);
                words.addAll(List.of("PREFIX", prefix));
            }
        }
        KeyTracker.inChunks(words)
                .forEach(chunk -> commands.add(
                        Resp.command(Stream.concat(Stream.of("CLIENT", "TRACKING", "on", "BCAST"), chunk.stream())
                                .toList())));
        reporter.connection.send(commands, replies -> {
            Optional<Reply> error = Optional.ofNullable(Reply.firstError(replies));
            if (error.isPresent()) {
                close(reporter);
            }
            if (!reporter.isShared() && replies.get(0).isNotSent(NotSent.NO_ROOM) && !followed.isEmpty()) {
                reporters.computeIfAbsent(node, unused -> new Reporter(node, false));
                ask(node, more, callback);
                return;
            }
            if (anew || error.isPresent()) {
                caching.flushFollowers();
            }
            callback.accept(error);
        });
    }

    /** Returns false if it is closed already. */
    private boolean close(Reporter reporter) {
        boolean open = reporters.remove(reporter.node, reporter);
        if (open && reporter.isShared()) {
            reporter.connection.send(OFF, reply -> {});
        } else if (open) {
            reporter.connection.giveBack();
        }
        return open;
    }

    /** Starts the reports wherever they are missing, or come from another server than clients read. That flushes the followers. */
    private void tick() {
        if (!followed.isEmpty() && retry.renew(RETRY_NANOS)) {
            List<Node> primaries = router.topology().primaries();
            List.copyOf(reporters.values()).stream()
                    .filter(reporter -> !primaries.contains(reporter.node) || reporter.connection.isApart())
                    .forEach(this::close);
            primaries.stream().filter(node -> !reporters.containsKey(node)).forEach(this::renew);
        }
    }

    /** Takes the keys of a report. A flush is also reported on control. */
    void reported(Reply report) {
        List<String> keys = KeyTracker.keys(report);
        List<String> wanted = droppedPrefixes == 0
                ? keys
                : keys.stream().filter(this::isFollowed).toList();
        caching.broadcast(wanted);
        unwantedKeys += keys.size() - wanted.size();
        if (unwantedKeys > MOST_UNWANTED_KEYS) {
            dropUnused();
        }
    }

    /** The connection on which the node reports; null if it does not. */
    @Nullable
    OwnConnection connection(Node node) {
        Reporter reporter = reporters.get(node);
        return reporter == null ? null : reporter.connection;
    }

    void pubSubLost(Node node) {
        Reporter reporter = reporters.get(node);
        if (reporter != null && reporter.isShared()) {
            reporters.remove(node);
            caching.flushFollowers();
        }
    }
}
