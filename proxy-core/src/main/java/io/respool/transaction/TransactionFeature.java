package io.respool.transaction;

import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Handler;
import io.respool.feature.Handlers;
import io.respool.feature.PartKey;
import io.respool.feature.Statement;
import io.respool.tracking.KeyTracker;
import io.respool.tracking.TrackingFeature;
import java.util.List;

/** MULTI, EXEC and WATCH. */
public final class TransactionFeature implements Feature {
    private final Watches watches;
    private final PartKey<Transaction> parts;

    public TransactionFeature(Deployment deployment, KeyTracker tracker, TrackingFeature tracking) {
        watches = new Watches(deployment.router());
        tracker.listen(watches);
        deployment.router().onMove(watches::moved);
        List<Commits> commits = deployment.upstreams().loops().stream()
                .map(loop -> new Commits(loop, deployment.router(), watches))
                .toList();
        parts = deployment
                .features()
                .newPartKey(
                        Transaction.class,
                        caller -> new Transaction(
                                caller,
                                new Watching(caller, watches),
                                tracking.of(caller),
                                commits.get(caller.loop().index)));
    }

    @Override
    public void declare(Handlers handlers) {
        Handler.Action action = (caller, command, request) -> parts.of(caller).command(command, request);
        handlers.serve(action, "multi", "discard", "watch")
                .inMulti(Handler.InMulti.RUNS_AT_ONCE)
                .with(Handler.Rule.SETS_UP);
        handlers.serve(action, "exec").inMulti(Handler.InMulti.RUNS_AT_ONCE);
        handlers.serve(action, "unwatch").with(Handler.Rule.SETS_UP);
        handlers.observe("swapdb");
    }

    @Override
    public void sent(Caller caller, List<Statement> statements, boolean inTransaction) {
        for (Statement sent : statements) {
            if (sent.command().is("swapdb")) {
                caller.afterReplies(watches::forgetSample);
            }
        }
    }

    /** How many keys are watched. Call it on the home loop. */
    public int watchedKeys() {
        return watches.keys();
    }
}
