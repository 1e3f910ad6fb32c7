package io.respool.blocking;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Handler;
import io.respool.feature.Handlers;
import io.respool.feature.PartKey;
import io.respool.feature.Statement;
import io.respool.resp.Request;
import io.respool.spare.Spares;
import io.respool.stats.Views;
import io.respool.tracking.KeyTracker;
import io.respool.tracking.TrackingFeature;
import io.respool.upstream.Lane;
import io.respool.upstream.Node;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Blocking commands, and serving their waiters right after a command that feeds them, as Redis does. */
public final class BlockingFeature implements Feature, KeyTracker.Listener {
    private final Parking parking;
    private final PartKey<Blocking> parts;

    public BlockingFeature(Deployment deployment, KeyTracker tracker, Spares spares, TrackingFeature tracking) {
        parking = new Parking(deployment.router(), spares);
        parts = deployment
                .features()
                .newPartKey(Blocking.class, caller -> new Blocking(caller, parking, tracking.of(caller)));
        tracker.listen(this);
        deployment.router().onMove(parking::invalidateAll);
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.serve(
                        (caller, command, request) -> parts.of(caller).block(command, request),
                        "blpop",
                        "brpop",
                        "blmove",
                        "brpoplpush",
                        "bzpopmin",
                        "bzpopmax",
                        "blmpop",
                        "bzmpop",
                        "xread",
                        "xreadgroup")
                .inMulti(Handler.InMulti.SENT_TO_REDIS);
        handlers.observe("swapdb");
    }

    @Override
    public int traitsToSee() {
        return parking.size() > 0 ? Command.FEEDS : 0;
    }

    @Override
    public void sent(Caller caller, List<Statement> statements, boolean inTransaction) {
        if (parking.size() == 0) {
            return;
        }
        boolean swapped = false;
        List<String> fed = new ArrayList<>();
        for (Statement sent : statements) {
            swapped |= sent.command().is("swapdb");
            if (sent.command().has(Command.FEEDS)
                    || sent.command().is("blmove")
                    || sent.command().is("brpoplpush")) {
                List<String> keys = Keys.of(sent.command(), sent.request());
                if (parking.isWanted(keys)) {
                    fed.addAll(keys);
                }
            }
        }
        if (swapped || (!fed.isEmpty() && (inTransaction || !servedBehind(caller, statements.get(0))))) {
            List<String> keys = swapped ? null : fed;
            caller.afterReplies(() -> parking.settle(keys, caller.await(() -> {})));
        }
    }

    /** For a simple push, the attempts for its waiters can follow it in its lane, and nothing has to be waited for. */
    private boolean servedBehind(Caller caller, Statement push) {
        Request request = push.request();
        // A blocking move went through none of its client's lanes.
        Lane lane = push.command().kind() == Kind.LOCAL ? null : caller.lane();
        return lane != null
                && switch (push.command().name()) {
                    case "lpush", "rpush" -> parking.serveBehind(lane, request.get(1), "list", request.size() - 2);
                    case "zadd" -> parking.serveBehind(lane, request.get(1), "zset", (request.size() - 2) / 2);
                    case "xadd" -> parking.serveBehind(lane, request.get(1), "stream", 1);
                    default -> false;
                };
    }

    @Override
    public void addFigures(Map<String, Integer> figures) {
        figures.putAll(parking.keyCounts());
    }

    /** Whether nobody waits, and nothing is on its way to being put back. */
    public boolean isIdle() {
        return parking.isIdle();
    }

    public List<Views.Queue> view() {
        return parking.view();
    }

    @Override
    public void invalidate(List<String> keys) {
        keys.forEach(parking::invalidate);
    }

    @Override
    public void flushed(Node node) {
        parking.invalidateAll();
    }

    @Override
    public void lost(Node node) {
        parking.invalidateAll();
    }

    @Override
    public void ready(Node node) {
        parking.invalidateAll();
    }
}
