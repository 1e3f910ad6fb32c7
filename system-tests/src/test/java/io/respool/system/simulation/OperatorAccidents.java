package io.respool.system.simulation;

import io.respool.proxy.Scope;
import io.respool.system.faults.history.Harm.Effect;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** What an operator does to a pool. */
record OperatorAccidents(PoolRun pool, Operator operator, Dice dice) {
    private static final Effect[] DRAIN = {
        Effect.CLOSE, Effect.REFUSAL, Effect.WRITES_WAIT, Effect.READS_WAIT, Effect.ABORT, Effect.REORDERING
    };

    private int millis() {
        return dice.between(0, dice.oneOf(20, 300, 1500));
    }

    /** One pause in three ends with the pool's renaming. */
    void pause() {
        Scope scope = operator.scope(pool);
        boolean renamed = dice.oneIn(3);
        pool.harm(
                () -> {
                    CompletableFuture<Void> quiet = pool.platform.call(scope::pause);
                    boolean holds = pool.host.await(quiet::isDone, Duration.ofMillis(500));
                    long since = pool.now();
                    pool.sleep(millis());
                    // A pool that is being drained beside it is not paused.
                    if (holds && pool.othersAt(since) == 0) {
                        pool.held(since, renamed);
                    }
                    if (renamed) {
                        renameOnce();
                    } else {
                        pool.platform.run(scope::resume);
                    }
                },
                PoolRun.STALL);
    }

    void reload() {
        int budget = dice.between(operator.workers() + 3, pool.plan.budget());
        pool.harm(
                () -> {
                    pool.set("budget=" + budget);
                    pool.set("coalesce-reads=" + dice.oneIn(2));
                    operator.reload();
                },
                Effect.ABORT);
    }

    /** It may be renamed back at once, as when a mistake is undone. */
    void rename() {
        renameOnce();
        if (dice.oneIn(2)) {
            pool.sleep(millis());
            renameOnce();
        }
    }

    private void renameOnce() {
        pool.harmFor(Operator.DRAIN_MILLIS, DRAIN);
        pool.rename();
        operator.reload();
    }

    /** It comes back later. */
    void remove() {
        pool.harmFor(Operator.DRAIN_MILLIS, DRAIN);
        pool.harm(
                () -> {
                    pool.depart();
                    pool.present = false;
                    operator.reload();
                    pool.sleep(millis());
                    pool.present = true;
                    pool.arrive();
                    operator.reload();
                },
                DRAIN);
    }

    /** As an open dashboard does. */
    void watch() {
        Scope scope = operator.scope(pool);
        pool.platform.run(() -> {
            scope.views(20);
            scope.snapshot();
        });
    }
}
