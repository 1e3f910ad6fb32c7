package io.respool.durability;

import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.spare.Spares;
import io.respool.upstream.Node;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * WAIT and WAITAOF, for writes that have already been answered, without blocking a connection. Any thread may call it;
 * its state and its callbacks are on the home loop.
 *
 * <p>WAIT notes the primary's offset and polls the replicas'. INFO has no such figures for WAITAOF, so the spare
 * connection makes a write of its own, later than the client's, and polls how far that write has got.
 */
public final class Acknowledgements {
    private static final long FIRST_POLL_NANOS = TimeUnit.MICROSECONDS.toNanos(200);
    private static final long SLOWEST_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    /** How long a marker is kept for its waiters while others need a newer one. It outlasts appendfsync everysec. */
    private static final long MARKER_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

    /** How long past its timeout a wait lasts if a node has not answered at all. That node then counts nothing. */
    private static final long LAST_ANSWER_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private static final Pattern REPLICA_OFFSET = Pattern.compile("state=online,offset=(\\d+)");
    private static final byte[] INFO = Resp.command("INFO", "replication");

    /** It cannot be satisfied, which makes Redis ask the replicas for their offsets at once. */
    private static final byte[] PROVOKE = Resp.command("WAIT", "1000000", "1");

    /** One client's wait, on every primary. */
    public static final class Wait {
        private final boolean aof;
        private final long local;
        private final long replicas;
        private final Consumer<Reply> callback;
        private final List<Progress> parts = new ArrayList<>();
        private boolean hurried;
        private boolean finished;

        /** The number of local syncs counts only for WAITAOF. */
        public Wait(boolean aof, long local, long replicas, Consumer<Reply> callback) {
            this.aof = aof;
            this.local = local;
            this.replicas = replicas;
            this.callback = callback;
        }

        /** The reply for those counts. */
        public byte[] reply(long synced, long acknowledged) {
            return aof
                    ? Resp.array(List.of(Resp.integer(synced), Resp.integer(acknowledged)))
                    : Resp.integer(acknowledged);
        }

        private void finish(Reply reply) {
            if (!finished) {
                finished = true;
                callback.accept(reply);
            }
        }

        private void check() {
            long synced = parts.stream().mapToLong(part -> part.synced).min().orElse(0);
            long acknowledged =
                    parts.stream().mapToLong(part -> part.acknowledged).min().orElse(0);
            boolean measured = parts.stream().allMatch(part -> part.measured);
            if (measured && (hurried || (synced >= local && acknowledged >= replicas))) {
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
        long markedNanos;
        String markedLink = "";
    }

    private record Key(Node node, boolean aof) {}

    private final Router router;
    private final Spares spares;
    private final Loop home;
    private final Map<Key, Poller> pollers = new HashMap<>();

    Acknowledgements(Router router, Spares spares) {
        this.router = router;
        this.spares = spares;
        home = router.upstreams().homeLoop();
    }

    public void start(Wait wait) {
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
                if (!running) {
                    home.execute(() -> poll(key, poller));
                }
            }
        });
    }

    /** Ends the wait with the counts so far, or with that error. */
    public void stop(Wait wait, @Nullable Reply error) {
        home.execute(() -> {
            wait.hurried = true;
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

    private void poll(Key key, Poller poller) {
        poller.waiting.removeIf(progress -> progress.wait.finished);
        if (poller.waiting.isEmpty()) {
            pollers.remove(key);
            return;
        }
        List<Progress> asked = List.copyOf(poller.waiting);
        Consumer<Reply> done = last -> {
            for (Progress progress : asked) {
                // What a node that was lost had been given may be gone, so nothing later can vouch for it.
                progress.wait.hurried |= last.isError();
                progress.measured |= last.isError() || key.aof();
                if (last.isError() && (last == Spares.TAKEN || !last.isPassingError())) {
                    progress.wait.finish(last);
                }
                progress.wait.check();
            }
            poller.delayNanos = Math.min(2 * poller.delayNanos, SLOWEST_POLL_NANOS);
            home.after(poller.delayNanos / 2, () -> poll(key, poller));
        };
        if (key.aof()) {
            pollSyncs(key.node(), poller, asked, done);
        } else {
            pollOffsets(key.node(), asked, done);
        }
    }

    private void pollOffsets(Node node, List<Progress> asked, Consumer<Reply> done) {
        node.control().send(INFO, info -> {
            if (!info.isError()) {
                long[] offsets = REPLICA_OFFSET
                        .matcher(info.text())
                        .results()
                        .mapToLong(match -> Long.parseLong(match.group(1)))
                        .toArray();
                boolean provoke = false;
                for (Progress progress : asked) {
                    boolean first = progress.target < 0;
                    if (first) {
                        progress.target = Long.parseLong(info.infoField("master_repl_offset"));
                    }
                    progress.acknowledged = Arrays.stream(offsets)
                            .filter(offset -> offset >= progress.target)
                            .count();
                    progress.measured = true;
                    provoke |= first && progress.acknowledged < offsets.length;
                }
                if (provoke && spares.queued(node) == 0) {
                    spares.submit(node, new Spares.Job(List.of(PROVOKE), replies -> {}));
                }
            }
            done.accept(info);
        });
    }

    private void pollSyncs(Node node, Poller poller, List<Progress> asked, Consumer<Reply> done) {
        long now = System.nanoTime();
        boolean mark = asked.stream().allMatch(progress -> progress.target < 0)
                || (now - poller.markedNanos > MARKER_NANOS
                        && asked.stream().anyMatch(progress -> progress.target < 0));
        List<byte[]> commands = new ArrayList<>();
        if (mark) {
            poller.markedNanos = now;
            asked.forEach(progress -> progress.target = 0);
            commands.add(Resp.command("SET", markerKey(node), "", "PX", "1"));
        }
        commands.add(Resp.command("WAITAOF", "0", "0", "0"));
        spares.submit(node, new Spares.Job(commands, replies -> {
            Reply failure = replies.stream().filter(Reply::isError).findFirst().orElse(null);
            poller.markedLink = mark ? node.spare().id() : poller.markedLink;
            // A new link has written nothing, so it would report success at once.
            if (failure == null && !poller.markedLink.equals(node.spare().id())) {
                failure = Reply.LOST;
            }
            List<Reply> counts = replies.get(replies.size() - 1).elements();
            for (Progress progress : asked) {
                if (failure == null && progress.target == 0) {
                    progress.synced = Math.max(progress.synced, counts.get(0).integer());
                    progress.acknowledged =
                            Math.max(progress.acknowledged, counts.get(1).integer());
                }
            }
            done.accept(failure == null ? replies.get(0) : failure);
        }));
    }

    private String markerKey(Node node) {
        return IntStream.range(0, 1 << 20)
                .mapToObj(number -> "respool:waitaof:" + number)
                .filter(key -> router.topology().owner(key) == node)
                .findFirst()
                .orElse("respool:waitaof:0");
    }
}
