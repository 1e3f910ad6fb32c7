package io.respool.tracking;

import io.respool.command.Command;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Handler;
import io.respool.feature.Handlers;
import io.respool.feature.PartKey;
import io.respool.feature.Statement;
import io.respool.net.Loop;
import java.util.List;

/** CLIENT TRACKING, for clients that keep a cache of their own. */
public final class TrackingFeature implements Feature {
    public final Caching caching;
    public final KeyTracker tracker;

    private final List<TrackedKeys> keysByLoop;
    private final PartKey<Tracking> parts;

    public TrackingFeature(Deployment deployment, KeyTracker tracker) {
        this.tracker = tracker;
        caching = new Caching(deployment.router(), tracker);
        tracker.listen(caching);
        keysByLoop = deployment.upstreams().loops().stream()
                .map(loop -> new TrackedKeys(loop, deployment, caching))
                .toList();
        parts = deployment
                .features()
                .newPartKey(
                        Tracking.class,
                        caller -> new Tracking(caller, deployment, caching, keysByLoop.get(caller.loop().index)));
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.serve(
                        (caller, command, request) -> of(caller).command(request),
                        "client|tracking",
                        "client|caching",
                        "client|getredir",
                        "client|trackinginfo")
                .with(Handler.Rule.SETS_UP);
    }

    public Tracking of(Caller caller) {
        return parts.of(caller);
    }

    /** As on Redis, a client has the invalidations that its own write causes before its next command runs. */
    @Override
    public void sent(Caller caller, List<Statement> statements, boolean inTransaction) {
        if (!caller.state().isTracking()
                || statements.stream().noneMatch(sent -> sent.command().has(Command.WRITES | Command.SCRIPT))) {
            return;
        }
        Tracking tracking = of(caller);
        if (!inTransaction) {
            tracking.writing(tracking.mode(), new OwnWrites(tracking, statements));
        }
        caller.sequence().afterReplies(() -> caching.barrier(caller.sequence().await(tracking::written)));
    }

    /** How many keys are remembered for that loop's clients. Call it on that loop. */
    public int trackedKeys(Loop loop) {
        return keysByLoop.get(loop.index).size();
    }
}
