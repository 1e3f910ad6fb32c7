package io.respool.system.faults.history;

import io.respool.system.faults.history.Habit.Manner;
import io.respool.system.faults.history.History.Peak;
import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Checks a run through proxies against its twin: the same clients and accidents, at the same time, with no proxy.
 *
 * @param holds when a proxy could send nothing to Redis
 * @param timeoutMillis the proxies' timeout setting
 */
record Comparison(
        History proxied,
        Vitals proxiedRedis,
        List<Operation> twin,
        Vitals twinRedis,
        List<Hold> holds,
        int proxies,
        int timeoutMillis) {

    /** A proxy was paused, or its Redis was down. It saw every close within the span before it could send again. */
    record Hold(int proxy, Span span) {}

    /** How far apart a client and its twin may meet the same accident, since each meets it at its next command. */
    private static final int SLACK_MILLIS = 2000;

    /** 10,000 that nobody needs any more, and those that clients are using. */
    private static final int TRACKED_KEYS_PER_PROXY = 11_000;

    private static final int MEMORY_PER_PROXY = 8 << 20;
    private static final int COMMANDS_PER_SECOND_PER_PROXY = 20_000;

    Findings check() {
        Findings findings = Checker.check(proxied);
        checkNoLateEffect(findings);
        checkBystanders(findings);
        checkRedis(findings);
        return findings;
    }

    private void checkNoLateEffect(Findings findings) {
        Set<String> ran = new HashSet<>();
        proxied.lists().values().forEach(ran::addAll);
        proxied.operations().stream().filter(Comparison::receives).forEach(operation -> ran.addAll(operation.tokens()));
        for (Operation operation : proxied.operations()) {
            if (operation.outcome() == Outcome.ABANDONED
                    && !receives(operation)
                    && operation.tokens().stream().anyMatch(ran::contains)) {
                holds.stream()
                        .filter(hold -> hold.proxy() == operation.actor().proxy())
                        .filter(hold -> hold.span().surrounds(operation.span()))
                        .findFirst()
                        .ifPresent(hold -> findings.report(
                                Promise.NO_LATE_EFFECTS,
                                "ran, though its client came and left while nothing could be sent, at " + hold.span(),
                                operation));
            }
        }
    }

    private static boolean receives(Operation operation) {
        return operation.kind() == Kind.DEQUEUE || operation.kind() == Kind.SUBSCRIBE;
    }

    /** A bystander may be closed only when a direct one was, and refused only when one was refused or closed. */
    private void checkBystanders(Findings findings) {
        List<Operation> harmedDirectly =
                twin.stream().filter(Comparison::isHarmToBystander).toList();
        List<Span> waits = proxied.operations().stream()
                .filter(operation -> !receives(operation) && operation.actor().habit().manner != Manner.OFFENDER)
                .map(Operation::span)
                .filter(span -> span.millis() >= timeoutMillis / 2)
                .toList();
        for (Operation operation : proxied.operations()) {
            if (!isHarmToBystander(operation) || !operation.actor().isProxied()) {
                continue;
            }
            boolean closed = operation.outcome() == Outcome.UNKNOWN;
            Span around = operation.span().widenedBy(SLACK_MILLIS);
            boolean sameDirectly = harmedDirectly.stream()
                    .anyMatch(
                            other -> other.span().overlaps(around) && (!closed || other.outcome() == Outcome.UNKNOWN));
            // The timeout is the operator's choice, and a direct client with that timeout gives up too.
            boolean timedOut = !wasSubscribed(operation) && waits.stream().anyMatch(around::overlaps);
            if (!sameDirectly && !timedOut) {
                String harm = closed ? "closed" : "refused";
                findings.report(Promise.ISOLATION, "a bystander was " + harm + ", and no direct client was", operation);
            }
        }
    }

    private static boolean isHarmToBystander(Operation operation) {
        return operation.actor().habit().manner == Manner.BYSTANDER
                && (operation.outcome() == Outcome.UNKNOWN || operation.outcome() == Outcome.REFUSED);
    }

    /** Whether its subscription had begun, after which it was waiting for no reply of Redis's. */
    private static boolean wasSubscribed(Operation operation) {
        return operation.kind() == Kind.SUBSCRIBE
                && operation.outcome() == Outcome.UNKNOWN
                && operation.reply().contains("subscribe");
    }

    private void checkRedis(Findings findings) {
        if (proxiedRedis.evictedKeys() > 0 && twinRedis.evictedKeys() == 0) {
            findings.report(
                    Promise.NO_HARM_TO_REDIS, "Redis evicted keys, and directly none", proxiedRedis.evictedKeys());
        }
        long seconds = 1
                + proxied.operations().stream()
                        .mapToLong(operation -> operation.span().to() / 1000)
                        .max()
                        .orElse(0);
        checkExcess(
                findings, "tracked keys", proxiedRedis.trackedKeys(), twinRedis.trackedKeys(), TRACKED_KEYS_PER_PROXY);
        checkExcess(findings, "bytes in use at rest", proxiedRedis.memory(), twinRedis.memory(), MEMORY_PER_PROXY);
        checkExcess(
                findings,
                "commands",
                proxiedRedis.commands(),
                twinRedis.commands(),
                seconds * COMMANDS_PER_SECOND_PER_PROXY);
    }

    private void checkExcess(Findings findings, String gauge, long seen, long directly, long allowancePerProxy) {
        findings.checkPeak(
                Promise.NO_HARM_TO_REDIS, "Redis's " + gauge, new Peak(seen, directly + proxies * allowancePerProxy));
    }
}
