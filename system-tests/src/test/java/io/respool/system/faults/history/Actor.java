package io.respool.system.faults.history;

import java.util.List;

/**
 * One client of a run. It keeps its habit over all its connections.
 *
 * @param role the number of its {@link Role}
 * @param proxy the number of the proxy that it uses, or {@link #NO_PROXY}
 * @param queue the queue that it fills or works on, if its habit needs one
 * @param episodes those that it plays, if that is its habit
 */
public record Actor(Habit habit, int role, int proxy, JobQueue queue, List<Episode> episodes) {
    public Actor(Habit habit, int role, int proxy, JobQueue queue) {
        this(habit, role, proxy, queue, List.of());
    }

    public static final int NO_PROXY = -1;

    static Actor mixed(int role) {
        return new Actor(Habit.MIXED, role, 0, JobQueue.SHARED);
    }

    public boolean isProxied() {
        return proxy != NO_PROXY;
    }

    @Override
    public String toString() {
        return habit + (isProxied() ? " on proxy " + proxy : " on Redis");
    }
}
