package io.respool.system.faults.history;

import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Holds a history against the seven promises. Every write appends a unique token to a list, so the lists at the end say
 * whether, where, how often and in what order each write ran, and thus the exact reply that Redis gave it.
 */
final class Checker {
    enum Promise {
        BUDGET,
        UNCHANGED_CLIENTS,
        ORDER,
        AT_MOST_ONCE,
        ISOLATION,
        NO_FREE_ACCESS,
        BOUNDED_MEMORY
    }

    private static final int EXAMPLES = 5;

    /** A token's operation, and its rank among all tokens, which within a session is the order sent. */
    private record Origin(Operation operation, int rank) {}

    private final History history;
    private final Map<Promise, List<String>> broken = new EnumMap<>(Promise.class);
    private final Map<String, Origin> origins = new HashMap<>();
    private final Map<String, Integer> positions = new HashMap<>();
    private final Map<String, List<String>> published = new HashMap<>();
    private final Set<String> popped = new HashSet<>();

    private Checker(History history) {
        this.history = history;
    }

    /** The broken promises, each with its first few examples. */
    static Map<Promise, List<String>> check(History history) {
        Checker checker = new Checker(history);
        checker.checkPeak(Promise.BUDGET, history.connections());
        checker.checkPeak(Promise.BOUNDED_MEMORY, history.buffers());
        history.operations().forEach(checker::index);
        history.lists().forEach(checker::checkList);
        history.operations().forEach(checker::checkOperation);
        history.lists().keySet().forEach(checker::checkNoJobLost);
        return checker.broken;
    }

    private void report(Promise promise, String what, Object evidence) {
        List<String> examples = broken.computeIfAbsent(promise, key -> new ArrayList<>());
        if (examples.size() < EXAMPLES) {
            examples.add(what + ": " + evidence);
        }
    }

    private void checkPeak(Promise promise, History.Peak peak) {
        if (peak.seen() > peak.limit()) {
            report(promise, "over the limit", peak);
        }
    }

    private void index(Operation operation) {
        if (operation.kind() != Kind.DEQUEUE && operation.kind() != Kind.SUBSCRIBE) {
            operation.tokens().forEach(token -> origins.put(token, new Origin(operation, origins.size())));
        }
        if (operation.kind() == Kind.PUBLISH && operation.outcome() == Outcome.ANSWERED) {
            published
                    .computeIfAbsent(operation.session() + operation.place(), key -> new ArrayList<>())
                    .addAll(operation.tokens());
        }
    }

    private void checkList(String place, List<String> tokens) {
        checkSequence(place, tokens, true);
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
                report(Promise.ISOLATION, token + " turned up in " + place, origin);
                continue;
            }
            Operation operation = origin.operation();
            if (operation.kind() == Kind.FORBIDDEN) {
                report(Promise.NO_FREE_ACCESS, "ran without the right", operation);
            } else if (!operation.mayHaveRun()) {
                report(Promise.AT_MOST_ONCE, "ran, though its client was told that it had not", operation);
            }
            if (!seen.add(token)) {
                report(Promise.AT_MOST_ONCE, "ran twice", operation);
            } else if (ordered && lastRanks.merge(operation.session(), origin.rank(), Math::max) > origin.rank()) {
                report(Promise.ORDER, "ran after a later command", operation);
            }
        }
    }

    private void checkOperation(Operation operation) {
        if (operation.outcome() == Outcome.STALLED) {
            report(Promise.ISOLATION, "was neither answered nor closed", operation);
        }
        switch (operation.kind()) {
            case APPEND, TRANSACTION, CHECK_AND_SET -> checkWrite(operation);
            case READ -> checkReply(Promise.ISOLATION, operation, operation.expected());
            case FORBIDDEN -> checkReply(Promise.NO_FREE_ACCESS, operation, operation.expected());
            case ENQUEUE, PUBLISH -> checkCount(operation);
            case DEQUEUE -> checkPop(operation);
            case SUBSCRIBE -> checkSubscription(operation);
        }
    }

    private void checkReply(Promise promise, Operation operation, String expected) {
        if (operation.outcome() == Outcome.ANSWERED && !operation.reply().equals(expected)) {
            String shown = expected.substring(0, Math.min(expected.length(), 200));
            report(promise, "Redis answers " + shown.replace("\r\n", " "), operation);
        }
    }

    private void checkCount(Operation operation) {
        if (operation.outcome() == Outcome.ANSWERED && !operation.reply().matches(":\\d+\r\n")) {
            report(Promise.UNCHANGED_CLIENTS, "Redis answers a count", operation);
        }
    }

    private void checkWrite(Operation operation) {
        int first = positions.getOrDefault(operation.tokens().get(0), 0);
        if (operation.kind() == Kind.TRANSACTION) {
            int second = positions.getOrDefault(operation.tokens().get(1), 0);
            if (second != (first == 0 ? 0 : first + 1)) {
                report(Promise.ISOLATION, "did not run as one", operation);
            }
        }
        if (first == 0) {
            if (operation.outcome() == Outcome.ANSWERED) {
                report(Promise.UNCHANGED_CLIENTS, "was acknowledged and is lost", operation);
            }
            return;
        }
        String lengthRead = ":%d\r\n".formatted(first - 1);
        if (operation.kind() == Kind.CHECK_AND_SET && !operation.reply().startsWith(lengthRead)) {
            report(Promise.UNCHANGED_CLIENTS, "committed at " + first + " over a change to its watched key", operation);
            return;
        }
        String expected = switch (operation.kind()) {
            case TRANSACTION -> "+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:%d\r\n:%d\r\n".formatted(first, first + 1);
            case CHECK_AND_SET -> lengthRead + "+OK\r\n+QUEUED\r\n*1\r\n:%d\r\n".formatted(first);
            default -> ":%d\r\n".formatted(first);
        };
        checkReply(Promise.UNCHANGED_CLIENTS, operation, expected);
    }

    private void checkPop(Operation operation) {
        checkReply(Promise.UNCHANGED_CLIENTS, operation, operation.expected());
        checkSequence(operation.place(), operation.tokens(), true);
        for (String job : operation.tokens()) {
            if (!popped.add(job) || positions.containsKey(job)) {
                report(Promise.AT_MOST_ONCE, "got a job that was delivered or queued again", operation);
            }
        }
    }

    /** As on Redis itself, a job may vanish only with a pop whose connection closed before its reply. */
    private void checkNoJobLost(String place) {
        long excuses = 0;
        List<String> lost = new ArrayList<>();
        for (Operation operation : history.operations()) {
            if (!operation.place().equals(place)) {
                continue;
            }
            if (operation.kind() == Kind.DEQUEUE && operation.outcome() == Outcome.UNKNOWN) {
                excuses++;
            } else if (operation.kind() == Kind.ENQUEUE && operation.outcome() == Outcome.ANSWERED) {
                operation.tokens().stream()
                        .filter(job -> !popped.contains(job) && !positions.containsKey(job))
                        .forEach(lost::add);
            }
        }
        if (lost.size() > excuses) {
            report(Promise.UNCHANGED_CLIENTS, excuses + " pops were cut short, but these jobs are lost", lost);
        }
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
                report(Promise.UNCHANGED_CLIENTS, "silently missed a message before " + message, subscription);
            }
        }
    }
}
