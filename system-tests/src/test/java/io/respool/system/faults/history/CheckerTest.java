package io.respool.system.faults.history;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import io.respool.system.Rig;
import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.system.faults.trial.HostedProxy;
import io.respool.system.faults.trial.Plan;
import io.respool.system.faults.trial.RealHost;
import io.respool.system.faults.trial.Saboteur;
import io.respool.system.faults.trial.Site;
import io.respool.system.faults.trial.Trial;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.FaultyLink.Direction;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The checker passes Redis itself, faults and all, and catches a relay or a history with a bug planted in it. */
class CheckerTest {
    private static final int CLIENTS = 12;
    private static final String COPY_WITHOUT_TTL = "return redis.call('SET', KEYS[2], redis.call('GET', KEYS[1]))";
    private static final int TIMEOUT_MILLIS = 1000;
    private static final History.Peak WITHIN = new History.Peak(8, 8);

    /** An RPUSH onto a log, as a group of a regular expression. */
    private static final String APPEND = "(\\*3\r\n\\$5\r\nRPUSH\r\n\\S+\r\n\\S+:log\r\n\\S+\r\n\\S+\r\n)";

    @Test
    void redisItselfKeepsThePromisesThroughTheSameFaults() {
        History seen = direct(Duration.ofMillis(500), (site, workload) -> new Saboteur(site, 1).inject(150));

        // With no proxy to end a silenced connection, its client can only give up.
        List<Operation> operations = seen.operations().stream()
                .map(old -> old.outcome() != Outcome.STALLED
                        ? old
                        : new Operation(
                                old.actor(),
                                old.session(),
                                old.kind(),
                                old.place(),
                                old.tokens(),
                                Outcome.UNKNOWN,
                                old.reply(),
                                old.expected(),
                                old.span()))
                .toList();
        assertThat(Checker.check(new History(operations, seen.lists(), true, WITHIN, WITHIN, seen.cuts()))
                        .broken())
                .isEmpty();
        assertThat(seen.count(Outcome.UNKNOWN)).isPositive();
        assertThat(Steps.MIXED_KINDS).allMatch(kind -> seen.count(kind, Outcome.ANSWERED) > 0);
    }

    static Stream<Arguments> relays() {
        return Stream.of(
                relay("opens a connection per client", Promise.BUDGET, "over the limit", "^", ""),
                relay("replays writes", Promise.AT_MOST_ONCE, "ran twice", APPEND, "$1$1"),
                relay("swaps writes", Promise.ORDER, "after a later", APPEND + APPEND, "$2$1"),
                relay("drops writes", Promise.UNCHANGED_CLIENTS, "is lost", ":log\r\n", ":bin\r\n"),
                relay(
                        "drops jobs",
                        Promise.UNCHANGED_CLIENTS,
                        "jobs are lost",
                        "(RPUSH\r\n\\S+\r\n\\S+):queue",
                        "$1:waste"),
                relay("forgets SELECT", Promise.ISOLATION, "turned up in 0/", "(SELECT\r\n\\$1\r\n)\\d", "$10"),
                relay("forgets HELLO 3", Promise.ISOLATION, "Redis answers %1", "(HELLO\r\n\\$1\r\n)3", "$12"),
                relay(
                        "lends its own login",
                        Promise.NO_FREE_ACCESS,
                        "without the right",
                        Site.LIMITED_USER + "(\r\n\\S+\r\n)" + Site.LIMITED_PASSWORD,
                        "default$1" + Site.PASSWORD));
    }

    private static Arguments relay(String bug, Promise promise, String evidence, String pattern, String replacement) {
        UnaryOperator<String> rewrite = requests -> requests.replaceAll(pattern, replacement);
        return argumentSet(bug, promise, evidence, rewrite);
    }

    @ParameterizedTest
    @MethodSource("relays")
    void catchesARelayThat(Promise promise, String evidence, UnaryOperator<String> bug) {
        History history = direct(Duration.ofSeconds(2), (site, workload) -> {
            rewriteRequests(site, bug);
            site.links().get(0).cut();
            workload.awaitAnswers(40);
        });

        assertThat(Checker.check(history).broken().get(promise)).anyMatch(example -> example.contains(evidence));
    }

    static Stream<Arguments> staleKeys() {
        return Stream.of(
                argumentSet("a counter", "counter", "the counter had reached"),
                argumentSet("a key past its time", "lease", "expired by"));
    }

    /** The relay answers GET from a copy of the key, as a cache that missed an invalidation would. */
    @ParameterizedTest
    @MethodSource("staleKeys")
    void catchesAStaleReadOf(String name, String evidence) {
        String key = Role.key(0, "hot:" + name);
        String copy = key.replace("hot", "old");
        List<Actor> cast = Stream.of(Habit.HOT_READER, Habit.HOT_WRITER, Habit.HOT_WRITER, Habit.HOT_WRITER)
                .map(habit -> new Actor(habit, 0, 0, JobQueue.SHARED))
                .toList();
        try (Site site = Site.standalone();
                Workload workload = new Workload(
                        site, cast, actor -> site.links().get(0).port(), 1, Duration.ofSeconds(20), new RealHost())) {
            Supplier<String> findings =
                    () -> Checker.check(new History(workload.operations(), Map.of(), true, WITHIN, WITHIN, List.of()))
                            .toString();
            RespClient admin = site.redis().admin();
            admin.ok("SELECT", 0);
            Rig.eventually(() -> assertThat(
                            admin.call("EVAL", COPY_WITHOUT_TTL, 2, key, copy).text())
                    .isEqualTo("OK"));
            workload.awaitAnswers(3);
            assertThat(findings.get()).isEmpty();

            rewriteRequests(
                    site, requests -> requests.replace(RespClient.encode("GET", key), RespClient.encode("GET", copy)));

            Rig.eventually(() -> assertThat(findings.get()).contains("is stale: " + evidence));
        }
    }

    private static void rewriteRequests(Site site, UnaryOperator<String> bug) {
        site.links()
                .get(0)
                .rewrite((direction, bytes) -> direction == Direction.TO_CLIENT
                        ? bytes
                        : bug.apply(new String(bytes, ISO_8859_1)).getBytes(ISO_8859_1));
    }

    private static History direct(Duration patience, BiConsumer<Site, Workload> meanwhile) {
        try (Site site = Site.standalone()) {
            FaultyLink link = site.links().get(0);
            Workload workload = new Workload(site, link.port(), CLIENTS, 1, patience);
            try (workload) {
                meanwhile.accept(site, workload);
            }
            link.cut();
            Rig.eventually(() -> assertThat(link.connections()).isEmpty());
            return workload.history(new History.Peak(link.livePeak(), 8), WITHIN, List.of(Span.ALWAYS));
        }
    }

    static Stream<Arguments> histories() {
        Operation a = append("a", Outcome.ANSWERED, ":1\r\n");
        Operation job = operation(Kind.ENQUEUE, Outcome.ANSWERED, ":1\r\n", "j");
        Operation pop = operation(Kind.DEQUEUE, Outcome.ANSWERED, "", "j");
        return Stream.of(
                history("a neighbour's reply", Promise.UNCHANGED_CLIENTS, "a", append("a", Outcome.ANSWERED, ":2\r\n")),
                history("a write reported as not sent", Promise.AT_MOST_ONCE, "a", append("a", Outcome.REFUSED, "")),
                history("a client left hanging", Promise.ISOLATION, "", append("a", Outcome.STALLED, "")),
                history("a write that nobody sent", Promise.ISOLATION, "a x", a),
                history("a job delivered twice", Promise.AT_MOST_ONCE, "", job, pop, pop),
                history(
                        "a job lost by closing its consumer",
                        Promise.UNCHANGED_CLIENTS,
                        "",
                        job,
                        operation(Kind.DEQUEUE, Outcome.UNKNOWN, "")),
                history(
                        "a script's error replaced",
                        Promise.UNCHANGED_CLIENTS,
                        "s",
                        operation(Kind.FAILING_SCRIPT, Outcome.ANSWERED, "-ERR other\r\n", "s")),
                history("a job delivered and put back", Promise.AT_MOST_ONCE, "j", job, pop),
                history(
                        "half a transaction",
                        Promise.ISOLATION,
                        "t",
                        operation(Kind.TRANSACTION, Outcome.UNKNOWN, "", "t", "u")),
                history(
                        "a commit over a watched change",
                        Promise.UNCHANGED_CLIENTS,
                        "a c",
                        a,
                        operation(Kind.CHECK_AND_SET, Outcome.ANSWERED, ":0\r\n+OK\r\n+QUEUED\r\n*1\r\n:2\r\n", "c")),
                history("a silent gap in a subscription", Promise.UNCHANGED_CLIENTS, "", heard("1", "3")),
                history("a message delivered twice", Promise.AT_MOST_ONCE, "", heard("1", "1")),
                history("messages out of order", Promise.ORDER, "", heard("2", "1")),
                argumentSet(
                        "buffers past their limit",
                        Promise.BOUNDED_MEMORY,
                        new History(List.of(), Map.of(), true, WITHIN, new History.Peak(9, 8), List.of())));
    }

    @ParameterizedTest
    @MethodSource("histories")
    void blamesOnlyTheRightPromiseFor(Promise promise, History history) {
        assertThat(Checker.check(history).broken()).containsOnlyKeys(promise);
    }

    static Stream<Arguments> comparisons() {
        Operation closed = by(Habit.MIXED, Outcome.UNKNOWN, 10, 20);
        Operation refused = by(Habit.MIXED, Outcome.REFUSED, 10, 20);
        Operation slow = by(Habit.HASTY, Outcome.ABANDONED, 0, TIMEOUT_MILLIS);
        Operation subscriber = new Operation(
                Actor.mixed(0), 2, Kind.SUBSCRIBE, "c", List.of(), Outcome.UNKNOWN, "subscribe", "", new Span(10, 20));
        return Stream.of(
                argumentSet("a late effect", Set.of(Promise.NO_LATE_EFFECTS), leaverWhoseWriteRan(110, 190)),
                argumentSet("a write sent before the hold", Set.of(), leaverWhoseWriteRan(90, 190)),
                argumentSet("a client that outlasted the hold", Set.of(), leaverWhoseWriteRan(110, 210)),
                argumentSet("a bystander closed", Set.of(Promise.ISOLATION), twins(List.of(closed), List.of())),
                argumentSet("a bystander refused", Set.of(Promise.ISOLATION), twins(List.of(refused), List.of())),
                argumentSet(
                        "closed where its twin was refused",
                        Set.of(Promise.ISOLATION),
                        twins(List.of(closed), List.of(refused))),
                argumentSet(
                        "closed long before its twin",
                        Set.of(Promise.ISOLATION),
                        twins(List.of(closed), List.of(by(Habit.MIXED, Outcome.UNKNOWN, 5000, 5010)))),
                argumentSet("closed like its twin", Set.of(), twins(List.of(closed), List.of(closed))),
                argumentSet(
                        "closed like its twin, and noticed at its next request",
                        Set.of(),
                        twins(
                                List.of(
                                        by(Habit.HASTY, Outcome.ABANDONED, 0, 5),
                                        by(Habit.MIXED, Outcome.UNKNOWN, 5000, 5010)),
                                List.of(closed))),
                argumentSet("timed out beside a job", Set.of(Promise.UNCHANGED_CLIENTS), popThatTimesOutAt(300)),
                argumentSet("timed out as a job came", Set.of(), popThatTimesOutAt(30)),
                argumentSet("closed by the timeout", Set.of(), twins(List.of(closed, slow), List.of())),
                argumentSet(
                        "a subscriber closed by the timeout",
                        Set.of(Promise.ISOLATION),
                        twins(List.of(subscriber, slow), List.of())),
                argumentSet(
                        "an offender closed",
                        Set.of(),
                        twins(List.of(by(Habit.HOG, Outcome.UNKNOWN, 10, 20)), List.of())),
                argumentSet("evicted keys", Set.of(Promise.NO_HARM_TO_REDIS), bearing(new Vitals(1, 0, 0, 0))),
                argumentSet(
                        "keys left in the tracking table",
                        Set.of(Promise.NO_HARM_TO_REDIS),
                        bearing(new Vitals(0, 12_000, 0, 0))),
                argumentSet(
                        "memory left in use", Set.of(Promise.NO_HARM_TO_REDIS), bearing(new Vitals(0, 0, 9 << 20, 0))),
                argumentSet(
                        "a flood of commands", Set.of(Promise.NO_HARM_TO_REDIS), bearing(new Vitals(0, 0, 0, 50_000))));
    }

    @ParameterizedTest
    @MethodSource("comparisons")
    void blamesTheProxyOnlyForWhatItsTwinIsSpared(Set<Promise> promises, Comparison comparison) {
        assertThat(comparison.check().broken().keySet()).isEqualTo(promises);
    }

    @Test
    void noticesThatRedisHasCrashed() {
        try (Trial trial = calmTrial()) {
            assertThatThrownBy(() -> trial.redis().admin().call("DEBUG", "ASSERT"))
                    .isInstanceOf(UncheckedIOException.class);
            Rig.eventually(() -> assertThat(trial.redis().isAlive()).isFalse());

            assertThat(trial.run().findings().broken()).containsOnlyKeys(Promise.NO_HARM_TO_REDIS);
        }
    }

    @Test
    void noticesWhatAProxyHoldsAndThatItHasEnded() {
        try (Trial trial = calmTrial()) {
            HostedProxy proxy = trial.proxies().get(0);
            Rig.eventually(() -> assertThat(proxy.leftovers(0)).contains("Roster.byId"));
            proxy.kill();

            assertThat(trial.run().findings().broken()).containsOnlyKeys(Promise.BOUNDED_MEMORY);
        }
    }

    private static Trial calmTrial() {
        Trial trial = new Trial(new Plan(
                1,
                Site.Topology.STANDALONE,
                1,
                256,
                false,
                30_000,
                List.of(),
                List.of("--crash-memcheck-enabled", "no"),
                List.of(Actor.mixed(0)),
                List.of()));
        trial.start();
        return trial;
    }

    private static Operation by(Habit habit, Outcome outcome, long from, long to) {
        Actor actor = new Actor(habit, 0, 0, JobQueue.SHARED);
        return new Operation(actor, 1, Kind.APPEND, "0/k", List.of("a"), outcome, "", "", new Span(from, to));
    }

    /** The proxy can send nothing from 100 to 200 ms. */
    private static Comparison leaverWhoseWriteRan(long from, long to) {
        return comparison(List.of(by(Habit.HASTY, Outcome.ABANDONED, from, to)), List.of("a"), List.of(), Vitals.NONE);
    }

    /** A job is pushed at 20 ms, and stays. */
    private static Comparison popThatTimesOutAt(long end) {
        Actor actor = Actor.mixed(0);
        List<Operation> operations = List.of(
                new Operation(
                        actor, 1, Kind.ENQUEUE, "0/k", List.of("a"), Outcome.ANSWERED, ":1\r\n", "", new Span(19, 20)),
                new Operation(actor, 2, Kind.DEQUEUE, "0/k", List.of(), Outcome.ANSWERED, "", "", new Span(0, end)));
        History history = new History(operations, Map.of("0/k", List.of("a")), true, WITHIN, WITHIN, List.of());
        return new Comparison(history, Vitals.NONE, List.of(), Vitals.NONE, List.of(), 1, TIMEOUT_MILLIS);
    }

    private static Comparison twins(List<Operation> proxied, List<Operation> direct) {
        return comparison(proxied, List.of(), direct, Vitals.NONE);
    }

    private static Comparison bearing(Vitals vitals) {
        return comparison(List.of(), List.of(), List.of(), vitals);
    }

    private static Comparison comparison(
            List<Operation> proxied, List<String> list, List<Operation> direct, Vitals vitals) {
        History history = new History(proxied, Map.of("0/k", list), true, WITHIN, WITHIN, List.of());
        List<Comparison.Hold> holds = List.of(new Comparison.Hold(0, new Span(100, 200), false));
        return new Comparison(history, vitals, Harm.seenBy(direct), Vitals.NONE, holds, 1, TIMEOUT_MILLIS);
    }

    private static Arguments history(String bug, Promise promise, String list, Operation... operations) {
        List<String> tokens = list.isEmpty() ? List.of() : List.of(list.split(" ", -1));
        return argumentSet(
                bug, promise, new History(List.of(operations), Map.of("0/k", tokens), true, WITHIN, WITHIN, List.of()));
    }

    private static Operation[] heard(String... messages) {
        List<Operation> operations = new ArrayList<>();
        Stream.of("1", "2", "3")
                .forEach(message -> operations.add(operation(Kind.PUBLISH, Outcome.ANSWERED, ":1\r\n", message)));
        operations.add(operation(Kind.SUBSCRIBE, Outcome.ANSWERED, "", messages));
        return operations.toArray(Operation[]::new);
    }

    private static Operation append(String token, Outcome outcome, String reply) {
        return operation(Kind.APPEND, outcome, reply, token);
    }

    private static Operation operation(Kind kind, Outcome outcome, String reply, String... tokens) {
        return new Operation(Actor.mixed(0), 1, kind, "0/k", List.of(tokens), outcome, reply, "", new Span(0, 1));
    }
}
