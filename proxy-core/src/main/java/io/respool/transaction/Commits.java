package io.respool.transaction;

import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.route.Router;
import io.respool.transaction.Watching.Watched;
import io.respool.upstream.Lane;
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

/** One loop's transactions that wait for a lease, and the choice of those that share a {@link Commit}. */
final class Commits {
    private static final int MOST_SHARED = 256;

    /** In a cluster, only transactions of one slot can share a MULTI. */
    private record Line(Session session, int slot) {}

    private final Loop loop;
    private final Router router;
    private final Watches watches;
    private final Map<Line, List<Exec>> lines = new HashMap<>();

    Commits(Loop loop, Router router, Watches watches) {
        this.loop = loop;
        this.router = router;
        this.watches = watches;
    }

    void add(Exec exec) {
        Line line = new Line(exec.session(), exec.slot());
        List<Exec> waiting = lines.computeIfAbsent(line, unused -> new ArrayList<>());
        waiting.add(exec);
        if (waiting.size() == 1) {
            Node node = router.topology().owner(line.slot());
            Lane lane = node.data(loop).lane(line.session(), Traffic.COMMITS);
            lane.lease(
                    lease -> start(take(line), lease, node), error -> take(line).forEach(each -> refuse(each, error)));
        }
    }

    private List<Exec> take(Line line) {
        List<Exec> waiting = lines.remove(line);
        return waiting == null ? List.of() : waiting;
    }

    private static void refuse(Exec exec, Reply error) {
        if (error.isNotSent(NotSent.NODE_LEFT) && !exec.watched().isEmpty()) {
            exec.abort();
        } else {
            exec.finish(error);
        }
    }

    private void start(List<Exec> waiting, Lease lease, Node node) {
        List<Exec> members = new ArrayList<>();
        Set<String> touched = new HashSet<>();
        for (Exec exec : waiting) {
            if (exec.isDirty()) {
                exec.abort();
            } else if (members.isEmpty() || mayJoin(exec, members, touched)) {
                members.add(exec);
                touched.addAll(exec.keys());
            } else {
                add(exec);
            }
        }
        if (members.isEmpty()) {
            lease.release(false);
        } else {
            new Commit(loop, router, watches, lease, node, members, this::add).run();
        }
    }

    /** It runs after the members, so none of their commands may touch a key that it watches. */
    private static boolean mayJoin(Exec exec, List<Exec> members, Set<String> touched) {
        return members.size() < MOST_SHARED
                && exec.mayShare()
                && members.get(0).mayShare()
                && exec.watched().stream().map(Watched::key).noneMatch(touched::contains);
    }
}
