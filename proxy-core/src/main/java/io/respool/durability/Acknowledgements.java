package io.respool.durability;

import io.respool.command.Capability;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.spare.Spares;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * WAIT and WAITAOF, for writes that have already been answered, without blocking a connection. Any thread may call it;
 * its state and its callbacks are on the home loop.
 *
 * <p>WAIT notes the primary's offset and polls the replicas'. INFO has no such figures for WAITAOF, so the spare
 * connection makes a write of its own, later than the client's, and polls how far that write has got.
 */
final class Acknowledgements {
    private static final long FIRST_POLL_NANOS = TimeUnit.MICROSECONDS.toNanos(100);
    private static final long QUICK_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    /** Polls slow down once the newest wait is this old, which is past a replica's own next report and the next sync. */
    private static final long EAGER_NANOS = TimeUnit.SECONDS.toNanos(2);

    private static final long SLOW_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(550);

    /** How long a marker is kept for its waiters while others need a newer one. It outlasts appendfsync everysec. */
    private static final long MARKER_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

    /** How long past its timeout a wait lasts if a node has not answered at all. That node then counts nothing. */
    private static final long LAST_ANSWER_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** How long after a WAIT of one millisecond Redis is woken to notice that it has timed out. */
    private static final long NUDGE_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    /** A replica at offset 0 has acknowledged nothing, and may be a placeholder that some services list. */
    private static final Pattern REPLICA_OFFSET =
            Pattern.compile("(?m)^slave\\d+:.*,state=online,offset=([1-9]\\d{0,17})\\b");

    private static final String MARKER = "respool:waitaof:";
    private static final byte[] INFO = Resp.command("INFO", "replication");

    private static final Reply SPLIT =
            Reply.of(Resp.ownError("WAIT cannot vouch for writes while the address of Redis leads to several servers"));

    /** It cannot be satisfied, which makes Redis ask the replicas for their offsets at once. */
    private static final byte[] PROVOKE = Resp.command("WAIT", "1000000", "1");

    /** One client's wait, on every primary. */
    static final class Wait {
        private enum State {
            WAITING,
            /** It ends, with the counts so far, as soon as every node has been measured. */
            ENDING,
            DONE
        }

        private final boolean aof;
        private final long local;
        private final long replicas;

        /** The write epoch in which it began. No later one can vouch for its writes. */
        private final int epoch;

        private final Consumer<Reply> callback;
        private final List<Progress> parts = new ArrayList<>();
        private State state = State.WAITING;

        /** The number of local syncs counts only for WAITAOF. */
        Wait(boolean aof, long local, long replicas, int epoch, Consumer<Reply> callback) {
            this.epoch = epoch;
            this.aof = aof;
            this.local = local;
            this.replicas = replicas;
            this.callback = callback;
        }

        /** The reply for those counts. */
        byte[] reply(long synced, long acknowledged) {
            return aof
                    ? Resp.array(List.of(Resp.integer(synced), Resp.integer(acknowledged)))
                    : Resp.integer(acknowledged);
        }

        /** A wait only moves down the list. Returns false if it is already there, or further. */
        private boolean moveTo(State next) {
            boolean moves = next.compareTo(state) > 0;
            state = moves ? next : state;
            return moves;
        }

        private void finish(Reply reply) {
            if (moveTo(State.DONE)) {
                callback.accept(reply);
            }
        }

        private void check() {
            long synced = parts.stream().mapToLong(part -> part.synced).min().orElse(0);
            long acknowledged =
                    parts.stream().mapToLong(part -> part.acknowledged).min().orElse(0);
            boolean measured = parts.stream().allMatch(part -> part.measured);
            if (measured && (state == State.ENDING || (synced >= local && acknowledged >= replicas))) {
                finish(Reply.of(reply(synced, acknowledged)));
            }
        }
    }

    /** How far one wait has got on one node. */
    private static final class Progress {
        final Wait wait;

        /** For WAIT the offset to reach; for WAITAOF 0 once a marker has been written. Negative before. */
        long target = -1;

        long synced;
        long acknowledged;
        boolean measured;

        Progress(Wait wait) {
            this.wait = wait;
        }
    }

    /** The waits of one kind on one node, which share each poll. */
    private static final class Poller {
        final List<Progress> waiting = new ArrayList<>();
        long delayNanos = FIRST_POLL_NANOS;
        long joinedNanos;
        long markedNanos;
        int markedLink;

        /** The timer of the next poll; null while one is in flight. */
        @Nullable
        Future<?> next;
    }

    private record Key(Node node, boolean aof) {}

    private final Router router;
    private final Spares spares;
    private final Loop home;
    private final AtomicInteger writeEpoch;
    private final Map<Key, Poller> pollers = new HashMap<>();

    Acknowledgements(Router router, Spares spares, AtomicInteger writeEpoch) {
        this.writeEpoch = writeEpoch;
        this.router = router;
        this.spares = spares;
        home = router.upstreams().homeLoop();
    }

    void start(Wait wait) {
        home.execute(() -> {
            if (wait.local > 0) {
                router.topology().firstPrimary().control().send(Resp.command("INFO", "persistence"), info -> {
                    if (info.infoField("aof_enabled").equals("0")) {
                        wait.finish(Reply.error(
                                "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."));
                    }
                });
            }
            for (Node node : router.topology().primaries()) {
                Key key = new Key(node, wait.aof);
                Progress progress = new Progress(wait);
                wait.parts.add(progress);
                boolean running = pollers.containsKey(key);
                Poller poller = pollers.computeIfAbsent(key, unused -> new Poller());
                poller.waiting.add(progress);
                poller.delayNanos = FIRST_POLL_NANOS;
                poller.joinedNanos = home.nanos();
                if (!running || (poller.next != null && poller.next.cancel(false))) {
                    poller.next = null;
                    home.execute(() -> poll(key, poller));
                }
            }
        });
    }

    /** Ends the wait with the counts so far, or with that error. */
    void stop(Wait wait, @Nullable Reply error) {
        home.execute(() -> {
            wait.moveTo(Wait.State.ENDING);
            if (error != null) {
                wait.finish(error);
            }
            wait.check();
            home.after(LAST_ANSWER_NANOS, () -> {
                wait.parts.forEach(part -> part.measured = true);
                wait.check();
            });
        });
    }

    private boolean isCurrent(Progress progress) {
        return progress.wait.epoch == writeEpoch.get();
    }

    private void poll(Key key, Poller poller) {
        poller.next = null;
        poller.waiting.removeIf(progress -> progress.wait.state == Wait.State.DONE);
        if (poller.waiting.isEmpty()) {
            pollers.remove(key);
            return;
        }
        List<Progress> asked = List.copyOf(poller.waiting);
        Consumer<Reply> done = last -> {
            for (Progress progress : asked) {
                boolean refused = last.isError()
                        && (last == Spares.TAKEN || last.isNotSent(NotSent.SET_UP_REFUSED) || !last.isPassingError());
                boolean lost = !last.isAnswered() || !isCurrent(progress);
                progress.measured |= lost || (key.aof() && !last.isError());
                if (refused) {
                    progress.wait.finish(last);
                } else if (lost) {
                    // The node may have lost what it had been given, so nothing later can vouch for it.
                    progress.wait.moveTo(Wait.State.ENDING);
                }
                progress.wait.check();
            }
            poller.delayNanos = Math.min(
                    2 * poller.delayNanos,
                    home.nanos() - poller.joinedNanos < EAGER_NANOS ? QUICK_POLL_NANOS : SLOW_POLL_NANOS);
            poller.next = home.after(poller.delayNanos, () -> poll(key, poller));
        };
        if (key.aof()) {
            pollSyncs(key.node(), poller, asked, done);
        } else {
            pollOffsets(key.node(), asked, done);
        }
    }

    private void pollOffsets(Node node, List<Progress> asked, Consumer<Reply> done) {
        node.control().send(INFO, info -> {
            Long offset = info.isError() ? null : Resp.integerOrNull(info.infoField("master_repl_offset"));
            Reply refusal = node.control().capabilities().refusal(Capability.REPLICATION_OFFSETS);
            if (info.isPassingError()) {
                done.accept(info);
            } else if (node.isSplit()) {
                done.accept(SPLIT);
            } else if (info.infoField("role").equals("slave")) {
                // Redis refuses WAIT on a replica, in words that differ between servers.
                node.control().send(Resp.command("WAIT", "0", "1"), done);
            } else if (offset == null || (refusal != null && !refusal.isPassingError())) {
                String cause = info.isError()
                        ? info.text()
                        : refusal != null ? refusal.text() : "it has no master_repl_offset";
                done.accept(Reply.of(Resp.ownError("WAIT needs the replication offsets from INFO: " + cause)));
            } else {
                count(node, asked, offset, info);
                done.accept(info);
            }
        });
    }

    private void count(Node node, List<Progress> asked, long offset, Reply info) {
        long[] offsets = REPLICA_OFFSET
                .matcher(info.text())
                .results()
                .mapToLong(match -> Long.parseLong(match.group(1)))
                .toArray();
        long replicas = Objects.requireNonNullElse(Resp.integerOrNull(info.infoField("connected_slaves")), 0L);
        boolean behind = false;
        for (Progress progress : asked) {
            if (isCurrent(progress)) {
                boolean first = progress.target < 0;
                progress.target = first ? offset : progress.target;
                progress.acknowledged = Arrays.stream(offsets)
                        .filter(reached -> reached >= progress.target)
                        .count();
                progress.measured = true;
                behind |= first && progress.acknowledged < replicas;
            }
        }
        if (behind) {
            provoke(node);
        }
    }

    /** Has Redis ask its replicas for their offsets now. Left alone, they report once a second. */
    private void provoke(Node node) {
        if (spares.isOccupied(node)) {
            node.control().send(PROVOKE, reply -> {});
            // An idle Redis looks at its timeouts only ten times a second, and the control connection must not wait so
            // long.
            home.after(NUDGE_NANOS, () -> node.control().send(node.quirks().noOp(), reply -> {}));
        } else if (spares.queued(node) == 0) {
            spares.submit(node, new Spares.Job(List.of(PROVOKE), replies -> {}));
        }
    }

    private void pollSyncs(Node node, Poller poller, List<Progress> asked, Consumer<Reply> done) {
        long now = home.nanos();
        boolean mark = asked.stream().allMatch(progress -> progress.target < 0)
                || (now - poller.markedNanos > MARKER_NANOS
                        && asked.stream().anyMatch(progress -> progress.target < 0));
        List<byte[]> commands = new ArrayList<>();
        if (mark) {
            poller.markedNanos = now;
            asked.forEach(progress -> progress.target = 0);
            commands.add(Resp.select(0));
            commands.add(
                    Resp.command("SET", router.topology().keyOn(node, MARKER).orElse(MARKER), "", "PX", "1"));
        }
        commands.add(Resp.command("WAITAOF", "0", "0", "0"));
        spares.submit(node, new Spares.Job(commands, replies -> {
            Reply failure = node.spare().isApart() ? SPLIT : Reply.firstError(replies);
            poller.markedLink = mark ? spares.links(node) : poller.markedLink;
            // A new link has written nothing, so it would report success at once.
            if (failure == null && poller.markedLink != spares.links(node)) {
                failure = Reply.LOST;
            }
            List<Reply> counts = replies.get(replies.size() - 1).elements();
            for (Progress progress : asked) {
                if (failure == null && progress.target == 0 && counts.size() == 2 && isCurrent(progress)) {
                    progress.synced = Math.max(progress.synced, counts.get(0).integer());
                    progress.acknowledged =
                            Math.max(progress.acknowledged, counts.get(1).integer());
                }
            }
            if (failure != null && node.spare().isApart() && !spares.isOccupied(node)) {
                node.spare().reconnect();
            }
            if (failure != null && mark) {
                // The marker may not have been written, and then the counts would be those of no write at all.
                asked.forEach(progress -> progress.target = -1);
            }
            done.accept(failure == null ? replies.get(0) : failure);
        }));
    }
}
