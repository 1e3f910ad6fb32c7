package io.respool.spare;

import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.upstream.Credentials;
import io.respool.upstream.Node;
import io.respool.upstream.Upstreams;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Shares each node's spare connection among the few things that really block. Jobs run one at a time, and one that
 * blocks without end is unblocked when another has waited long enough. MONITOR takes the connection for itself.
 * Confined to the home loop.
 */
public final class Spares {
    public static final Reply TAKEN = Reply.notSent(NotSent.NO_ROOM, "the spare connection is in use for MONITOR");

    /** How long one endless job may keep the others of its kind waiting. */
    private static final long SLICE_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** Commands for the spare connection. */
    public static final class Job {
        private final @Nullable Credentials user;
        private final List<byte[]> commands;
        private final List<byte[]> block;
        private final boolean endless;
        private final Consumer<List<Reply>> callback;
        private boolean unwanted;

        /** Commands of the proxy's own that end soon. */
        public Job(List<byte[]> commands, Consumer<List<Reply>> callback) {
            user = null;
            this.commands = commands;
            block = List.of();
            endless = false;
            this.callback = callback;
        }

        /** A user's command that blocks until it is served or unblocked, sent once the preparations have succeeded. */
        public Job(Credentials user, List<byte[]> preparations, byte[] command, Consumer<Reply> callback) {
            this.user = user;
            commands = preparations;
            block = List.of(command);
            endless = true;
            this.callback = replies -> callback.accept(replies.get(replies.size() - 1));
        }

        private void refuse() {
            callback.accept(Collections.nCopies(commands.size(), TAKEN));
        }
    }

    private static final class Spare {
        final ArrayDeque<Job> waiting = new ArrayDeque<>();

        @Nullable
        Job running;

        long sinceNanos;
        boolean unblocking;
        boolean taken;
    }

    private final Upstreams upstreams;
    private final Loop home;
    private final Map<Node, Spare> spares = new HashMap<>();
    private boolean unblockDenied;

    public Spares(Upstreams upstreams) {
        this.upstreams = upstreams;
        home = upstreams.homeLoop();
        home.execute(() -> home.startTicking(now -> {
            spares.entrySet().removeIf(entry -> entry.getKey().isRetired() && entry.getValue().running == null);
            List.copyOf(spares.keySet()).forEach(this::advance);
        }));
    }

    public void submit(Node node, Job job) {
        Spare spare = spare(node);
        if (spare.taken || (job.endless && (unblockDenied || upstreams.isPaused()))) {
            home.execute(job::refuse);
        } else {
            spare.waiting.add(job);
            advance(node);
        }
    }

    /** Whether any client's command really blocks on Redis. */
    public boolean isBlocking() {
        return spares.values().stream().anyMatch(spare -> spare.running != null && spare.running.endless);
    }

    /** How many jobs wait for their turn there. */
    public int queued(Node node) {
        return spare(node).waiting.size();
    }

    /** Whether an endless job could start there now, or in its turn. */
    public boolean offersEndless(Node node) {
        Spare spare = spare(node);
        boolean idle = spare.running == null;
        return !spare.taken
                && !unblockDenied
                && !upstreams.isPaused()
                && spare.waiting.isEmpty()
                && (idle || System.nanoTime() - spare.sinceNanos > SLICE_NANOS);
    }

    /** Ends the job as soon as it can be. Its callback still runs. */
    public void cancel(Node node, Job job) {
        job.unwanted = true;
        if (spare(node).waiting.remove(job)) {
            job.refuse();
        }
        advance(node);
    }

    /** Runs the job when its turn comes, and no other after it until {@link #giveBack}. */
    public void take(Node node, Job job) {
        submit(node, job);
        spare(node).taken = true;
    }

    public void giveBack(Node node) {
        Spare spare = spare(node);
        if (spare.taken) {
            spare.taken = false;
            node.spare().renew();
        }
    }

    private Spare spare(Node node) {
        return spares.computeIfAbsent(node, unused -> new Spare());
    }

    private void advance(Node node) {
        Spare spare = spare(node);
        Job running = spare.running;
        if (running == null) {
            start(node, spare);
        } else if (running.endless
                && !spare.unblocking
                && (running.unwanted || !spare.waiting.isEmpty() || upstreams.isPaused())) {
            unblock(node, spare, running);
        }
    }

    private void start(Node node, Spare spare) {
        Job job = spare.waiting.poll();
        if (job == null) {
            return;
        }
        spare.running = job;
        spare.sinceNanos = System.nanoTime();
        Consumer<List<Reply>> finish = replies -> {
            node.spare().expectSilence(false);
            spare.running = null;
            job.callback.accept(replies);
            advance(node);
        };
        node.spare().expectSilence(job.endless);
        if (job.user == null) {
            node.spare().send(job.commands, finish);
        } else {
            node.spare().sendAs(job.user, job.commands, job.block, finish);
        }
    }

    /** The tick repeats this until the job ends, since the UNBLOCK can overtake the command that it is meant for. */
    private void unblock(Node node, Spare spare, Job job) {
        node.spare().expectSilence(false);
        String id = node.spare().id();
        if (id.isEmpty()) {
            return;
        }
        spare.unblocking = true;
        node.control().send(Resp.command("CLIENT", "UNBLOCK", id), reply -> {
            spare.unblocking = false;
            if (reply.isError() && !reply.isPassingError() && spare.running == job) {
                unblockDenied = true;
                upstreams
                        .log()
                        .warn(
                                "unblock",
                                "the proxy's own user may not run CLIENT UNBLOCK, so its workers cannot compete with those blocked directly on Redis");
                node.spare().renew();
            }
        });
    }
}
