package io.respool.system.faults.history;

import java.util.List;
import java.util.Map;

/**
 * Everything recorded of one run.
 *
 * @param operations each session's in the order sent
 * @param lists what every list and queue holds at the end, by {@code db/key}, read directly
 * @param gapless whether Redis itself delivers a publisher's messages in order and with no gap; across a cluster's bus it may not
 * @param connections the most open at once to one node, against the budget
 * @param memory the most seen held for clients, against its limit
 * @param cuts when connections to Redis were being destroyed, so that a direct client could lose a reply too
 */
public record History(
        List<Operation> operations,
        Map<String, List<String>> lists,
        boolean gapless,
        Peak connections,
        Peak memory,
        List<Span> cuts) {

    /** The highest reading of a gauge, and what it must stay within. */
    public record Peak(long seen, long limit) {}

    public long count(Operation.Kind kind, Operation.Outcome outcome) {
        return operations.stream()
                .filter(operation -> operation.kind() == kind && operation.outcome() == outcome)
                .count();
    }

    public long count(Operation.Outcome outcome) {
        return operations.stream()
                .filter(operation -> operation.outcome() == outcome)
                .count();
    }

    /** The most keys that the clients' own caches can have left in Redis's tracking table. Each episode is played twice. */
    public long keysTrackedByEpisodes() {
        return 2
                * operations.stream()
                        .flatMap(operation -> operation.episode().stream())
                        .mapToLong(Episode::trackedKeys)
                        .sum();
    }
}
