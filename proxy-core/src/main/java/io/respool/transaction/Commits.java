package io.respool.transaction;

import io.respool.lane.Lease;
import io.respool.lane.Traffic;
import io.respool.link.Session;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.route.Router;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One loop's transactions that wait for a lease, and the choice of those that share a {@link Commit}. Confined to its loop. */
final class Commits {
    /** In a cluster, only transactions of one slot can share a MULTI. */
    private record Line(Session session, int slot) {}

    private final Loop loop;
    private final Router router;
    private final VirtualWatches virtual;
    private final Map<Line, Deque<Exec>> lines = new HashMap<>();

    Commits(Loop loop, Router router, VirtualWatches virtual) {
        this.loop = loop;
        this.router = router;
        this.virtual = virtual;
    }

    void add(Exec exec) {
        assert loop.isCurrent();
        Line line = new Line(exec.session(), exec.slot());
        Deque<Exec> waiting = lines.computeIfAbsent(line, unused -> new ArrayDeque<>());
        waiting.add(exec);
        if (waiting.size() == 1) {
            askForLease(line, waiting);
        }
    }

    private void askForLease(Line line, Deque<Exec> waiting) {
        Node node = router.topology().owner(line.slot());
        node.data(loop)
                .lane(line.session(), Traffic.COMMITS)
                .lease(
                        () -> waiting.stream().allMatch(Exec::isCutOff),
                        lease -> start(line, waiting, lease, node),
                        error -> {
                            lines.remove(line);
                            waiting.forEach(each -> refuse(each, error));
                        });
    }

    private void refuse(Exec exec, Reply error) {
        if (exec.mustAbort() || (error.isNotSent(NotSent.NODE_LEFT) && exec.isWatched())) {
            exec.abort();
        } else if (error.isNotSent(NotSent.WITHDRAWN)) {
            add(exec);
        } else {
            exec.fail(error);
        }
    }

    private void start(Line line, Deque<Exec> waiting, Lease lease, Node node) {
        List<Exec> aborted = new ArrayList<>();
        List<Exec> members = Sharing.takeMembers(waiting, aborted);
        if (waiting.isEmpty()) {
            lines.remove(line);
        } else {
            askForLease(line, waiting);
        }
        aborted.forEach(Exec::abort);
        if (members.isEmpty()) {
            lease.release(false);
        } else {
            commit(members, node, lease);
        }
    }

    /** Commits on a lease that is held already. */
    void commit(List<Exec> members, Node node, Lease lease) {
        new Commit<>(
                        new LeasedLink(lease),
                        members,
                        (confirming, done) -> virtual.confirm(
                                confirming.stream()
                                        .filter(exec -> !exec.mustAbort())
                                        .map(Exec::mark)
                                        .toList(),
                                node,
                                () -> loop.execute(done)))
                .start();
    }
}
