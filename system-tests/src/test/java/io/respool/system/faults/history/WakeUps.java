package io.respool.system.faults.history;

import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** A blocking pop does not time out while its queue holds a job. */
final class WakeUps {
    /** More than the round trips from a push to the pop that it wakes. */
    private static final int WAKE_MILLIS = 100;

    private WakeUps() {}

    /** @param excused whether a direct client's pop could have been kept from Redis in that span */
    static void check(History history, Predicate<Span> excused, Findings findings) {
        Map<String, List<Operation>> byQueue = history.operations().stream()
                .filter(operation -> operation.kind() == Kind.ENQUEUE || operation.kind() == Kind.DEQUEUE)
                .collect(Collectors.groupingBy(Operation::place));
        byQueue.values().forEach(operations -> checkQueue(operations, excused, findings));
    }

    private static void checkQueue(List<Operation> operations, Predicate<Span> excused, Findings findings) {
        Map<String, Long> askedFor = new HashMap<>();
        List<Operation> timeouts = new ArrayList<>();
        List<Operation> pushes = new ArrayList<>();
        for (Operation operation : operations) {
            if (operation.kind() == Kind.ENQUEUE) {
                pushes.add(operation);
            } else if (operation.outcome() == Outcome.ABANDONED || operation.outcome() == Outcome.UNKNOWN) {
                // It may have taken any job, for good or for a while.
                return;
            } else if (!operation.tokens().isEmpty()) {
                operation
                        .tokens()
                        .forEach(job -> askedFor.put(job, operation.span().from()));
            } else if (operation.outcome() == Outcome.ANSWERED && !excused.test(operation.span())) {
                timeouts.add(operation);
            }
        }
        for (Operation pop : timeouts) {
            long end = pop.span().to();
            pushes.stream()
                    .filter(push ->
                            push.outcome() == Outcome.ANSWERED && push.span().to() < end - WAKE_MILLIS)
                    .filter(push -> askedFor.getOrDefault(push.tokens().get(0), Long.MAX_VALUE) > end)
                    .findFirst()
                    .ifPresent(push -> findings.report(
                            Promise.UNCHANGED_CLIENTS,
                            "timed out beside a job that had waited since "
                                    + push.span().to() + " ms",
                            pop));
        }
    }
}
