package io.respool.system.simulation.world;

/** Runs an action at the earliest time that has been asked for since it last ran. */
final class Alarm {
    private final Scheduler scheduler;
    private final Runnable action;
    private long due = Long.MAX_VALUE;
    private long version;

    Alarm(Scheduler scheduler, Runnable action) {
        this.scheduler = scheduler;
        this.action = action;
    }

    void ringAfter(long delayNanos) {
        long when = scheduler.nanos() + delayNanos;
        if (when < due) {
            due = when;
            long mine = ++version;
            scheduler.at(when, () -> {
                if (version == mine) {
                    due = Long.MAX_VALUE;
                    action.run();
                }
            });
        }
    }

    void cancel() {
        due = Long.MAX_VALUE;
        version++;
    }
}
