package io.respool.system.faults.history;

import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Holds a history against the promises that one run can show. Every write appends a unique token to a list, so the lists at the end say
 * whether, where, how often and in what order each write ran, and thus the exact reply that Redis gave it.
 */
public final class Checker {
    /** A token's operation, and its rank among all tokens, which within a session is the order sent. */
    private record Origin(Operation operation, int rank) {}

    private final History history;
    private final Findings findings = new Findings();
    private final Map<String, Origin> origins = new HashMap<>();
    private final Map<String, Integer> positions = new HashMap<>();
    private final Map<String, List<String>> published = new HashMap<>();
    private final Set<String> popped = new HashSet<>();

    /** Queues that a consumer left in mid-pop. What is put back there need not keep its order. */
    private final Set<String> deserted = new HashSet<>();

    private Checker(History history) {
        this.history = history;
    }

    public static Findings check(History history) {
        Checker checker = new Checker(history);
        checker.findings.checkPeak(Promise.BUDGET, "connections", history.connections());
        checker.findings.checkPeak(Promise.BOUNDED_MEMORY, "memory", history.memory());
        history.operations().forEach(checker::index);
        history.lists().forEach(checker::checkList);
        history.operations().forEach(checker::checkOperation);
        history.lists().keySet().forEach(checker::checkNoJobLost);
        Freshness.check(history.operations(), checker.findings);
        return checker.findings;
    }

    private void index(Operation operation) {
        if (operation.kind() != Kind.DEQUEUE && operation.kind() != Kind.SUBSCRIBE) {
            operation.tokens().forEach(token -> origins.put(token, new Origin(operation, origins.size())));
        }
        if (operation.kind() == Kind.DEQUEUE && operation.outcome() == Outcome.ABANDONED) {
            deserted.add(operation.place());
        }
        if (operation.kind() == Kind.PUBLISH && operation.outcome() == Outcome.ANSWERED) {
            published
                    .computeIfAbsent(operation.session() + operation.place(), key -> new ArrayList<>())
                    .addAll(operation.tokens());
        }
    }

    private void checkList(String place, List<String> tokens) {
        checkSequence(place, tokens, !deserted.contains(place));
        for (int i = 0; i < tokens.size(); i++) {
            positions.putIfAbsent(tokens.get(i), i + 1);
        }
    }

    /** Checks tokens as Redis ordered them: each was sent there, could have run, ran once, and ran in its turn. */
    private void checkSequence(String place, List<String> tokens, boolean ordered) {
        Set<String> seen = new HashSet<>();
        Map<Integer, Integer> lastRanks = new HashMap<>();
        for (String token : tokens) {
            Origin origin = origins.get(token);
            if (origin == null || !origin.operation().place().equals(place)) {
                findings.report(Promise.ISOLATION, token + " turned up in " + place, origin);
                continue;
            }
            Operation operation = origin.operation();
            if (operation.kind() == Kind.FORBIDDEN) {
                findings.report(Promise.NO_FREE_ACCESS, "ran without the right", operation);
            } else if (!operation.mayHaveRun()) {
                findings.report(Promise.AT_MOST_ONCE, "ran, though its client was told that it had not", operation);
            }
            if (!seen.add(token)) {
                findings.report(Promise.AT_MOST_ONCE, "ran twice", operation);
            } else if (ordered && lastRanks.merge(operation.session(), origin.rank(), Math::max) > origin.rank()) {
                findings.report(Promise.ORDER, "ran after a later command", operation);
            }
        }
    }

    private void checkOperation(Operation operation) {
        if (operation.outcome() == Outcome.STALLED && operation.kind() != Kind.EPISODE) {
            findings.report(Promise.ISOLATION, "was neither answered nor closed", operation);
        }
        switch (operation.kind()) {
            case APPEND, TRANSACTION, CHECK_AND_SET -> checkWrite(operation);
            case FAILING_SCRIPT -> checkFailingScript(operation);
            case READ, LONG -> checkReply(Promise.ISOLATION, operation, operation.expected());
            case FORBIDDEN -> checkReply(Promise.NO_FREE_ACCESS, operation, operation.expected());
            case ENQUEUE, PUBLISH, INCREMENT -> checkCount(operation);
            case LEASE -> checkReply(Promise.UNCHANGED_CLIENTS, operation, "+OK\r\n");
            case COUNTER_READ, LEASE_READ, RETRY_LOOP, EPISODE -> {}
            case DEQUEUE -> checkPop(operation);
            case SUBSCRIBE -> checkSubscription(operation);
        }
    }

    private void checkReply(Promise promise, Operation operation, String expected) {
        if (operation.outcome() == Outcome.ANSWERED && !operation.reply().equals(expected)) {
            String shown = expected.substring(0, Math.min(expected.length(), 200));
            findings.report(promise, "Redis answers " + shown.replace("\r\n", " "), operation);
        }
    }

    private void checkCount(Operation operation) {
        if (operation.outcome() == Outcome.ANSWERED
                && !operation.reply().matches(":\\d+\r\n|\\$\\d+\r\n\\d+-\\d+\r\n")) {
            findings.report(Promise.UNCHANGED_CLIENTS, "Redis answers a count or an id", operation);
        }
    }

    private void checkWrite(Operation operation) {
        int first = positions.getOrDefault(operation.tokens().get(0), 0);
        if (operation.kind() == Kind.TRANSACTION) {
            int second = positions.getOrDefault(operation.tokens().get(1), 0);
            if (second != (first == 0 ? 0 : first + 1)) {
                findings.report(Promise.ISOLATION, "did not run as one", operation);
            }
        }
        if (first == 0) {
            if (operation.outcome() == Outcome.ANSWERED) {
                findings.report(Promise.UNCHANGED_CLIENTS, "was acknowledged and is lost", operation);
            }
            return;
        }
        String lengthRead = ":%d\r\n".formatted(first - 1);
        if (operation.kind() == Kind.CHECK_AND_SET && !operation.reply().startsWith(lengthRead)) {
            findings.report(
                    Promise.UNCHANGED_CLIENTS,
                    "committed at " + first + " over a change to its watched key",
                    operation);
            return;
        }
        String expected = switch (operation.kind()) {
            case TRANSACTION -> "+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:%d\r\n:%d\r\n".formatted(first, first + 1);
            case CHECK_AND_SET -> lengthRead + "+OK\r\n+QUEUED\r\n*1\r\n:%d\r\n".formatted(first);
            default -> ":%d\r\n".formatted(first);
        };
        checkReply(Promise.UNCHANGED_CLIENTS, operation, expected);
    }

    /** The error that a script chose can also be a true refusal, so only one that ran is known to be owed its text. */
    private void checkFailingScript(Operation operation) {
        if (positions.containsKey(operation.tokens().get(0))) {
            checkReply(Promise.UNCHANGED_CLIENTS, operation, operation.expected());
        }
    }

    private void checkPop(Operation operation) {
        checkReply(Promise.UNCHANGED_CLIENTS, operation, operation.expected());
        checkSequence(operation.place(), operation.tokens(), true);
        for (String job : operation.tokens()) {
            if (!popped.add(job) || positions.containsKey(job)) {
                findings.report(Promise.AT_MOST_ONCE, "got a job that was delivered or queued again", operation);
            }
        }
    }

    /** As on Redis itself, a job may vanish only with a pop whose consumer left, or whose connection an accident cut. */
    private void checkNoJobLost(String place) {
        long excuses = 0;
        List<String> lost = new ArrayList<>();
        for (Operation operation : history.operations()) {
            if (!operation.place().equals(place)) {
                continue;
            }
            if (operation.kind() == Kind.DEQUEUE && mayHaveLostItsReply(operation)) {
                excuses++;
            } else if (operation.kind() == Kind.ENQUEUE && operation.outcome() == Outcome.ANSWERED) {
                operation.tokens().stream()
                        .filter(job -> !popped.contains(job) && !positions.containsKey(job))
                        .forEach(lost::add);
            }
        }
        if (lost.size() > excuses) {
            findings.report(
                    Promise.UNCHANGED_CLIENTS,
                    "%d pops on %s were cut short by their consumer or an accident, but these jobs are lost"
                            .formatted(excuses, place),
                    lost);
        }
    }

    private boolean mayHaveLostItsReply(Operation pop) {
        return pop.outcome() == Outcome.ABANDONED
                || (pop.outcome() == Outcome.UNKNOWN && history.cuts().stream().anyMatch(pop.span()::overlaps));
    }

    private void checkSubscription(Operation subscription) {
        checkReply(Promise.UNCHANGED_CLIENTS, subscription, subscription.expected());
        checkSequence(subscription.place(), subscription.tokens(), history.gapless());
        if (!history.gapless()) {
            return;
        }
        Map<Integer, Integer> lastIndexes = new HashMap<>();
        for (String message : subscription.tokens()) {
            Origin origin = origins.get(message);
            int publisher = origin == null ? -1 : origin.operation().session();
            int index = published
                    .getOrDefault(publisher + subscription.place(), List.of())
                    .indexOf(message);
            Integer last = index < 0 ? null : lastIndexes.put(publisher, index);
            if (last != null && index > last + 1) {
                findings.report(Promise.UNCHANGED_CLIENTS, "silently missed a message before " + message, subscription);
            }
        }
    }
}
