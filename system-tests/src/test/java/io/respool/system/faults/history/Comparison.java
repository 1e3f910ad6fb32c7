package io.respool.system.faults.history;

import io.respool.system.faults.history.Habit.Manner;
import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.faults.history.History.Peak;
import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Checks a run through proxies against what its clients would have met with no proxy.
 *
 * @param direct what they would have suffered
 * @param holds when a proxy could send nothing to Redis
 * @param timeoutMillis the proxies' timeout setting
 */
public record Comparison(
        History proxied,
        Vitals proxiedRedis,
        List<Harm> direct,
        Vitals twinRedis,
        List<Hold> holds,
        int proxies,
        int timeoutMillis) {

    /**
     * A proxy was paused, or its Redis was down. It saw every close within the span before it could send again.
     *
     * @param forGood whether it never sent again
     */
    public record Hold(int proxy, Span span, boolean forGood) {
        boolean keptBack(Operation operation) {
            long sent = operation.span().from();
            return proxy == operation.actor().proxy()
                    && span.surrounds(forGood ? new Span(sent, sent) : operation.span());
        }
    }

    /** How long after a request has timed out others may be closed for it. */
    private static final int TIMEOUT_SLACK_MILLIS = 2000;

    /** More than the round trips of any step, and than a watch may keep a connection that others want. */
    private static final int PROMPT_MILLIS = 2000;

    /** The same for a plain read, while no client is rude or watches for long. */
    private static final int PROMPT_READ_MILLIS = 600;

    private static final int LARGE_BYTES = 100_000;

    /** By then, a proxy has read what a client sent. */
    private static final int READ_MILLIS = 2;

    /** 10,000 that nobody needs any more, and those that clients are using. */
    private static final int TRACKED_KEYS_PER_PROXY = 11_000;

    private static final int MEMORY_PER_PROXY = 8 << 20;
    private static final int COMMANDS_PER_SECOND_PER_PROXY = 20_000;

    public Findings check() {
        Findings findings = Checker.check(proxied);
        checkNoLateEffect(findings);
        checkBystanders(findings);
        checkNoDelay(findings);
        checkNoMessageMissed(findings);
        WakeUps.check(proxied, this::mayWait, findings);
        checkRedis(findings);
        return findings;
    }

    private void checkNoLateEffect(Findings findings) {
        Set<String> ran = new HashSet<>();
        proxied.lists().values().forEach(ran::addAll);
        proxied.operations().stream().filter(Comparison::receives).forEach(operation -> ran.addAll(operation.tokens()));
        for (Operation operation : proxied.operations()) {
            if (!receives(operation) && operation.tokens().stream().anyMatch(ran::contains)) {
                holds.stream()
                        .filter(hold -> hold.keptBack(operation))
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
        List<Span> waits = proxied.operations().stream()
                .filter(operation -> !receives(operation) && operation.actor().habit().manner != Manner.OFFENDER)
                .filter(operation -> operation.kind() != Kind.EPISODE && operation.kind() != Kind.RETRY_LOOP)
                .map(Operation::span)
                .filter(span -> span.millis() >= timeoutMillis / 2)
                .toList();
        Map<Integer, Span> latest = new HashMap<>();
        for (Operation operation : proxied.operations()) {
            Span before = latest.put(operation.session(), operation.span());
            if (!operation.isHarmToBystander() || !operation.actor().isProxied()) {
                continue;
            }
            boolean closed = operation.outcome() == Outcome.UNKNOWN;
            Span around = operation.span().widenedBy(TIMEOUT_SLACK_MILLIS);
            // A client that was closed between two requests learns that by the second.
            long idleSince = Math.min(operation.span().from(), before == null ? Long.MAX_VALUE : before.to());
            boolean sameDirectly = closed
                    ? suffersDirectly(
                            Effect.CLOSE, new Span(idleSince, operation.span().to()))
                    : suffersDirectly(Effect.REFUSAL, operation.span());
            // The timeout is the operator's choice, and a direct client with that timeout gives up too.
            boolean timedOut = !wasSubscribed(operation) && waits.stream().anyMatch(around::overlaps);
            // A direct client is told that such a subscription has ended. The proxy tells that by a close.
            sameDirectly |= closed
                    && operation.episode().filter(Episode::listensOnOneNode).isPresent()
                    && suffersDirectly(Effect.UNSUBSCRIPTION, operation.span());
            sameDirectly |= needsRoom(operation) && suffersDirectly(Effect.NO_ROOM, operation.span());
            timedOut |= (operation.kind() == Kind.EPISODE || operation.kind() == Kind.DEQUEUE)
                    && operation.span().millis() >= timeoutMillis
                    && mayWait(operation.span());
            if (!sameDirectly && !timedOut) {
                String harm = closed ? "closed" : "refused";
                findings.report(Promise.ISOLATION, "a bystander was " + harm + ", and no direct client was", operation);
            }
        }
    }

    /** Whether it was refused for want of memory, or is so large that its client may be the one that holds most. */
    private static boolean needsRoom(Operation operation) {
        return operation.reply().contains("no room to hold")
                || (operation.kind() == Kind.ENQUEUE
                        && operation.tokens().get(0).length() > LARGE_BYTES);
    }

    private boolean suffersDirectly(Effect effect, Span span) {
        return direct.stream().anyMatch(harm -> harm.explains(effect, span));
    }

    private boolean mayWait(Span span) {
        return suffersDirectly(Effect.WRITES_WAIT, span) || suffersDirectly(Effect.BRIEF_WAIT, span);
    }

    /** A bystander waits, or tries again and again, only when a direct one would. */
    private void checkNoDelay(Findings findings) {
        boolean calm = proxied.operations().stream()
                .map(operation -> operation.actor().habit())
                .noneMatch(habit -> habit == Habit.RETRIER || habit == Habit.HOARDER);
        for (Operation operation : proxied.operations()) {
            Span span = operation.span();
            boolean reads = operation.actor().habit() == Habit.HOT_READER;
            int promptMillis =
                    reads && calm && !suffersDirectly(Effect.BRIEF_WAIT, span) ? PROMPT_READ_MILLIS : PROMPT_MILLIS;
            if (operation.kind() == Kind.EPISODE) {
                checkEpisode(operation, findings);
            } else if (operation.kind() == Kind.RETRY_LOOP) {
                if (operation.outcome() == Outcome.CONFLICT && !suffersDirectly(Effect.ABORT, span)) {
                    findings.report(Promise.ISOLATION, "a watch of an untouched key never got through", operation);
                }
            } else if (span.millis() > promptMillis
                    && operation.actor().habit().manner == Manner.BYSTANDER
                    && operation.kind() != Kind.LONG
                    && !receives(operation)
                    && !suffersDirectly(reads ? Effect.READS_WAIT : Effect.WRITES_WAIT, span)) {
                findings.report(Promise.ISOLATION, "a bystander was held up, and no direct client would be", operation);
            }
        }
    }

    /** An accident changes what a script of several clients sees, directly too. */
    private void checkEpisode(Operation episode, Findings findings) {
        if (!episode.isHarmToBystander()
                && !episode.reply().equals(episode.expected())
                && direct.stream()
                        .noneMatch(harm -> harm.span().overlaps(episode.span())
                                && !harm.effects().equals(Set.of(Effect.NO_ROOM)))) {
            String expected = episode.expected().replace("\r\n", " ");
            findings.report(
                    Promise.UNCHANGED_CLIENTS,
                    "directly, " + expected.substring(0, Math.min(200, expected.length())),
                    episode);
        }
    }

    /** A subscriber gets what is published after it has sent SUBSCRIBE, whether or not that has been answered. */
    private void checkNoMessageMissed(Findings findings) {
        List<Operation> publishes = answered(Kind.PUBLISH);
        for (Operation subscription : proxied.gapless() ? answered(Kind.SUBSCRIBE) : List.<Operation>of()) {
            Span heard = new Span(
                    subscription.span().from() + READ_MILLIS - 1,
                    subscription.span().to());
            publishes.stream()
                    .filter(publish -> publish.place().equals(subscription.place()) && heard.surrounds(publish.span()))
                    .filter(publish ->
                            publish.actor().proxy() == subscription.actor().proxy())
                    .filter(publish -> !subscription.tokens().containsAll(publish.tokens()))
                    .filter(publish -> !suffersDirectly(
                            Effect.REORDERING,
                            new Span(heard.from(), publish.span().to())))
                    .forEach(publish -> findings.report(
                            Promise.UNCHANGED_CLIENTS,
                            "session " + subscription.session() + ", subscribed at " + subscription.span() + ", missed",
                            publish));
        }
    }

    private List<Operation> answered(Kind kind) {
        return proxied.operations().stream()
                .filter(operation -> operation.kind() == kind && operation.outcome() == Outcome.ANSWERED)
                .toList();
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
