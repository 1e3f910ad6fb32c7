package io.respool.transaction;

import io.respool.connection.Upstreams;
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
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** MULTI, EXEC and WATCH. */
public final class TransactionFeature implements Feature {
    private final VirtualWatches virtual;
    private final AtomicInteger watchedKeys = new AtomicInteger();
    private final PartKey<Transaction> parts;

    public TransactionFeature(Deployment deployment, KeyTracker tracker, TrackingFeature tracking) {
        Upstreams upstreams = deployment.upstreams();
        virtual = new VirtualWatches(deployment.router(), tracker);
        tracker.listen(virtual);
        deployment.router().onMove(virtual::moved);
        MultiRight multiRight = new MultiRight(upstreams);
        List<Transaction.Shared> byLoop = upstreams.loops().stream()
                .map(loop -> new Transaction.Shared(
                        deployment,
                        new LeaseHolders(loop, upstreams, virtual, watchedKeys),
                        new Commits(loop, deployment.router(), virtual),
                        multiRight,
                        tracking))
                .toList();
        parts = deployment
                .features()
                .newPartKey(Transaction.class, caller -> new Transaction(caller, byLoop.get(caller.loop().index)));
    }

    @Override
    public void declare(Handlers handlers) {
        Stream.of(
                        handlers.serve(
                                (caller, command, request) -> parts.of(caller).multi(command, request), "multi"),
                        handlers.serve(
                                (caller, command, request) -> parts.of(caller).discard(), "discard"),
                        handlers.serve(
                                (caller, command, request) -> parts.of(caller).watch(request), "watch"))
                .forEach(
                        handler -> handler.inMulti(Handler.InMulti.RUNS_AT_ONCE).with(Handler.Rule.SETS_UP));
        handlers.serve((caller, command, request) -> parts.of(caller).exec(command, request), "exec")
                .inMulti(Handler.InMulti.RUNS_AT_ONCE);
        handlers.serve((caller, command, request) -> parts.of(caller).unwatch(), "unwatch")
                .with(Handler.Rule.SETS_UP);
        handlers.observe("swapdb");
    }

    @Override
    public void sent(Caller caller, List<Statement> statements, boolean inTransaction) {
        for (Statement sent : statements) {
            if (sent.command().is("swapdb")) {
                caller.sequence().afterReplies(virtual::countAgain);
            }
        }
    }

    /** How many keys are watched, counting each once for every client. */
    public int watchedKeys() {
        return watchedKeys.get();
    }
}
