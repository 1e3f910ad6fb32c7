package io.respool.transaction;

import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.route.Router;
import io.respool.upstream.Lease;
import io.respool.upstream.Node;
import io.respool.upstream.Session;
import io.respool.upstream.Traffic;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** One loop's transactions that wait for a lease, and the choice of those that share a {@link Commit}. Confined to its loop. */
final class Commits {
    private static final int MOST_SHARED = 256;

    /** In a cluster, only transactions of one slot can share a MULTI. */
    private record Line(Session session, int slot) {}

    private final Loop loop;
    private final Router router;
    private final VirtualWatches virtual;
    private final Map<Line, List<Exec>> lines = new HashMap<>();

    Commits(Loop loop, Router router, VirtualWatches virtual) {
        this.loop = loop;
        this.router = router;
        this.virtual = virtual;
    }

    void add(Exec exec) {
        assert loop.isCurrent();
        Line line = new Line(exec.session(), exec.slot());
        List<Exec> waiting = lines.computeIfAbsent(line, unused -> new ArrayList<>());
        waiting.add(exec);
        if (waiting.size() == 1) {
            Node node = router.topology().owner(line.slot());
            node.data(loop)
                    .lane(line.session(), Traffic.COMMITS)
                    .lease(
                            () -> waiting.stream().allMatch(Exec::isCutOff),
                            lease -> {
                                lines.remove(line);
                                start(waiting, lease, node);
                            },
                            error -> {
                                lines.remove(line);
                                waiting.forEach(each -> refuse(each, error));
                            });
        }
    }

    private void refuse(Exec exec, Reply error) {
        if (exec.isVoid() || (error.isNotSent(NotSent.NODE_LEFT) && exec.isWatched())) {
            exec.abort();
        } else if (error.isNotSent(NotSent.WITHDRAWN)) {
            add(exec);
        } else {
            exec.fail(error);
        }
    }

    private void start(List<Exec> waiting, Lease lease, Node node) {
        List<Exec> members = new ArrayList<>();
        Set<String> touched = new HashSet<>();
        for (Exec exec : waiting) {
            if (exec.isVoid()) {
                exec.abort();
            } else if (members.isEmpty() || mayJoin(exec, members, touched)) {
                members.add(exec);
                touched.addAll(exec.keysIfShared());
            } else {
                add(exec);
            }
        }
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
                                        .filter(exec -> !exec.isVoid())
                                        .map(Exec::mark)
                                        .toList(),
                                node,
                                () -> loop.execute(done)))
                .start();
    }

    /** It runs after the members, so none of their commands may touch a key that it watches. */
    private static boolean mayJoin(Exec exec, List<Exec> members, Set<String> touched) {
        for (WatchedKey key : exec.keysToWatch()) {
            if (touched.contains(key.name())) {
                return false;
            }
        }
        return members.size() < MOST_SHARED && !exec.keysIfShared().isEmpty() && !touched.isEmpty();
    }
}
