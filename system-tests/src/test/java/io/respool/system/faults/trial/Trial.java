package io.respool.system.faults.trial;

import io.respool.proxy.LogCheck;
import io.respool.system.faults.Crew;
import io.respool.system.faults.Pause;
import io.respool.system.faults.history.Checker;
import io.respool.system.faults.history.Comparison;
import io.respool.system.faults.history.Comparison.Hold;
import io.respool.system.faults.history.Findings;
import io.respool.system.faults.history.Habit;
import io.respool.system.faults.history.Habit.Manner;
import io.respool.system.faults.history.Harm;
import io.respool.system.faults.history.History;
import io.respool.system.faults.history.History.Peak;
import io.respool.system.faults.history.Host;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.system.faults.history.Promise;
import io.respool.system.faults.history.Span;
import io.respool.system.faults.history.Vitals;
import io.respool.system.faults.history.Workload;
import io.respool.system.faults.trial.Plan.Event;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Plays one {@link Plan} on two servers at once. The clients of one use proxies, and those of its twin connect
 * directly. Both meet each accident together, so a loaded machine slows both alike.
 */
public final class Trial implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofSeconds(40);

    /** What a run found. The trace has the plan, the times of the accidents and the start of each proxy's log. */
    public record Verdict(Findings findings, long operations, String trace) {
        boolean isClean() {
            return findings.broken().isEmpty();
        }

        @Override
        public String toString() {
            return findings + trace;
        }
    }

    private final Plan plan;
    private final Host host = new RealHost();
    private final List<Site> sites = new ArrayList<>();
    private final List<HostedProxy> proxies = new ArrayList<>();
    private final List<String> timeline = new CopyOnWriteArrayList<>();
    private final List<Span> cuts = new ArrayList<>();
    private final List<Hold> holds = new CopyOnWriteArrayList<>();
    private Workload clients;
    private Workload twins;
    private Vitals vitals = Vitals.NONE;
    private Vitals twinVitals = Vitals.NONE;

    public Trial(Plan plan) {
        this.plan = plan;
    }

    static Verdict of(long seed) {
        try (Trial trial = new Trial(Plan.draw(seed))) {
            trial.start();
            return trial.run();
        }
    }

    /** Plays the accidents, stops the clients and judges. */
    public Verdict run() {
        Findings findings;
        try {
            play();
            findings = judge();
        } catch (RuntimeException | AssertionError failure) {
            findings = autopsy(failure);
        }
        return new Verdict(findings, clients.operations().size(), trace());
    }

    public RedisServer redis() {
        return sites.get(0).redis();
    }

    public List<HostedProxy> proxies() {
        return proxies;
    }

    private List<RedisServer> servers() {
        return sites.stream().map(Site::redis).toList();
    }

    /** Starts the servers, the proxies and the clients. */
    public void start() {
        for (int i = 0; i < 2; i++) {
            sites.add(Site.single(plan.topology(), plan.redisArguments()));
            // The only keys that may be evicted, so that eviction shows without spoiling the lists.
            String ballast = "for i = 1, 1000 do redis.call('SET', 'ballast:' .. i, ARGV[1], 'EX', 9999) end";
            sites.get(i).redis().admin().ok("EVAL", ballast, 0, "b".repeat(1000));
        }
        String url = sites.get(0).url().replace("127.0.0.1", plan.byName() ? "localhost" : "127.0.0.1");
        List<String> settings = Stream.concat(Stream.of("upstream=" + url), plan.settings().stream())
                .toList();
        for (int i = 0; i < plan.proxies(); i++) {
            proxies.add(new HostedProxy(plan.memoryMb(), settings));
        }
        int[] ports = proxies.stream().mapToInt(HostedProxy::port).toArray();
        clients = new Workload(
                sites.get(0),
                plan.cast(),
                actor -> actor.isProxied() ? ports[actor.proxy()] : redis().port(),
                plan.seed(),
                PATIENCE,
                host);
        twins = new Workload(
                sites.get(1), plan.cast(), actor -> servers().get(1).port(), plan.seed(), PATIENCE, host);
    }

    private void play() {
        try (Crew crew = new Crew()) {
            crew.start(
                    2,
                    series -> plan.events().stream()
                            .filter(event -> event.accident().strikesRedis() == (series == 0))
                            .forEach(this::play));
        }
        if (!isWhole()) {
            throw new IllegalStateException("a process has ended");
        }
        clients.awaitAnswers(1);
        clients.stop();
        twins.stop();
        clients.close();
        twins.close();
    }

    private void play(Event event) {
        Pause.millis(event.calmMillis());
        Accident accident = event.accident();
        if (accident.strikesRedis()) {
            takeVitals();
        }
        long start = host.millis();
        try {
            strike(event, start);
        } finally {
            String detail = accident.strikesRedis() ? "" : " " + event.proxy();
            detail += accident == Accident.PROXY_RELOADED ? " " + event.settings() : "";
            timeline.add(accident + detail + " " + host.since(start));
        }
        if (accident.cutsConnections()) {
            cuts.add(host.since(start));
        }
    }

    private void strike(Event event, long start) {
        switch (event.accident()) {
            case REDIS_STOPPED -> {
                servers().forEach(RedisServer::freeze);
                Pause.millis(event.millis());
                servers().forEach(RedisServer::thaw);
            }
            case REDIS_WRITES_PAUSED, REDIS_PAUSED -> {
                tellBoth(
                        "CLIENT", "PAUSE", event.millis(), event.accident() == Accident.REDIS_PAUSED ? "ALL" : "WRITE");
                tellBoth("DEL", "nothing");
            }
            case REDIS_BUSY -> runScripts(event.millis(), start);
            case REDIS_DEMOTED -> {
                tellBoth("REPLICAOF", "127.0.0.1", RedisServer.freePort());
                Pause.millis(event.millis());
                awaitTwin(Outcome.UNKNOWN, start);
                tellBoth("REPLICAOF", "NO", "ONE");
            }
            case REDIS_DOWN -> {
                servers().forEach(RedisServer::kill);
                hold(proxies, event.millis());
                servers().forEach(RedisServer::restart);
                sites.forEach(Site::awaitService);
            }
            case CONNECTIONS_KILLED -> {
                tellBoth("CLIENT", "KILL", "TYPE", "normal");
                tellBoth("CLIENT", "KILL", "TYPE", "pubsub");
            }
            case PROXY_PAUSED -> {
                HostedProxy proxy = proxies.get(event.proxy());
                hold(proxy.pause() ? List.of(proxy) : List.of(), event.millis());
                proxy.resume();
            }
            case PROXY_RELOADED -> proxies.get(event.proxy()).reload(event.settings());
        }
    }

    private void tellBoth(Object... command) {
        servers().forEach(server -> server.admin().ok(command));
    }

    private void runScripts(int millis, long start) {
        List<RespClient> runners = servers().stream().map(RedisServer::connect).toList();
        runners.forEach(runner -> runner.ok("AUTH", Site.PASSWORD));
        runners.forEach(runner -> runner.send("EVAL", "for i = 1, 1e10 do end", 0));
        Pause.millis(millis);
        awaitTwin(Outcome.REFUSED, start);
        for (int i = 0; i < runners.size(); i++) {
            while (!runners.get(i).hasInput(Duration.ofMillis(5))) {
                servers().get(i).admin().call("SCRIPT", "KILL");
            }
            runners.get(i).close();
        }
    }

    /** Lets an accident last until a direct client has met it, so that the proxied ones are not blamed for chance. */
    private void awaitTwin(Outcome outcome, long since) {
        await(
                Duration.ofSeconds(5),
                () -> twins.operations().stream()
                        .anyMatch(operation -> operation.outcome() == outcome
                                && operation.span().to() >= since
                                && operation.actor().habit().manner == Manner.BYSTANDER));
    }

    /** Lets time pass in which these proxies can send nothing, and then gives them time to see who has left. */
    private void hold(List<HostedProxy> held, int millis) {
        long start = host.millis();
        Pause.millis(millis);
        Span span = host.since(start);
        for (int turn = 0; turn < 3; turn++) {
            Pause.millis(30);
            held.forEach(HostedProxy::peakConnections);
        }
        held.forEach(proxy -> holds.add(new Hold(proxies.indexOf(proxy), span, false)));
    }

    private void takeVitals() {
        vitals = vitals.then(Vitals.of(servers().get(0).admin()));
        twinVitals = twinVitals.then(Vitals.of(servers().get(1).admin()));
    }

    private Findings judge() {
        List<String> leftovers =
                proxies.stream().map(proxy -> proxy.leftovers(40)).toList();
        takeVitals();
        Peak connections = new Peak(
                proxies.stream().mapToInt(HostedProxy::peakConnections).max().orElseThrow(), plan.largestBudget());
        Peak memory = new Peak(
                proxies.stream().mapToLong(HostedProxy::peakResidentMb).max().orElseThrow(), plan.memoryMb());
        History history = clients.history(connections, memory, cuts);
        Findings findings = new Comparison(
                        history,
                        vitals,
                        Harm.seenBy(twins.operations()),
                        twinVitals,
                        holds,
                        plan.proxies(),
                        plan.timeoutMillis())
                .check();
        leftovers.stream()
                .filter(left -> !left.isEmpty())
                .forEach(left -> findings.report(Promise.BACK_TO_REST, "left after all clients had gone", left));
        proxies.stream()
                .flatMap(proxy -> LogCheck.unhandled(String.join("\n", proxy.log())).stream())
                .forEach(line -> findings.report(Promise.ISOLATION, "an exception was not handled", line));
        if (!proxies.stream().allMatch(HostedProxy::stop)) {
            findings.report(Promise.BOUNDED_MEMORY, "a proxy leaked a buffer or did not stop", "see its log");
        }
        Findings ofTwin = Checker.check(twins.history(new Peak(0, 0), new Peak(0, 0), cuts));
        if (!ofTwin.broken().isEmpty()) {
            throw new IllegalStateException("the checker blames Redis itself:\n" + ofTwin);
        }
        return findings;
    }

    private boolean isWhole() {
        return redis().isAlive() && proxies.stream().allMatch(HostedProxy::isAlive);
    }

    /** Finds out why a run could not go on. */
    private Findings autopsy(Throwable failure) {
        Findings findings = new Findings();
        await(Duration.ofSeconds(2), () -> !isWhole());
        List<String> crash = redis().log()
                .lines()
                .filter(line -> line.contains("==> ") || line.contains("crashed by") || line.contains("Guru"))
                .toList();
        if (!crash.isEmpty()) {
            findings.report(Promise.NO_HARM_TO_REDIS, "Redis crashed", crash);
        } else if (!proxies.stream().allMatch(HostedProxy::isAlive)) {
            findings.report(
                    Promise.BOUNDED_MEMORY,
                    "a proxy's process ended",
                    proxies.stream()
                            .filter(proxy -> !proxy.isAlive())
                            .map(HostedProxy::lastWords)
                            .toList());
        } else {
            findings.report(Promise.ISOLATION, "the run could not go on", failure);
            clients.operations().stream()
                    .filter(operation -> operation.outcome() == Outcome.STALLED)
                    .forEach(operation -> findings.report(Promise.ISOLATION, "stalled", operation));
        }
        return findings;
    }

    private void await(Duration limit, BooleanSupplier condition) {
        host.await(condition, limit);
    }

    private String trace() {
        String logs = proxies.stream()
                .flatMap(proxy -> proxy.log().stream()
                        .filter(line -> !line.contains("reason=upstream_lost"))
                        .limit(25)
                        .map(line -> "  proxy " + proxies.indexOf(proxy) + ": " + line + "\n"))
                .collect(Collectors.joining());
        String hogs = clients.operations().stream()
                .filter(operation -> operation.actor().habit() == Habit.HOG)
                .map(operation ->
                        "  hog: %s at %s, %s\n".formatted(operation.place(), operation.span(), operation.outcome()))
                .collect(Collectors.joining());
        return plan + "  accidents: " + String.join(", ", timeline) + "\n" + hogs + logs;
    }

    @Override
    public void close() {
        Stream.of(clients, twins).filter(Objects::nonNull).forEach(Workload::stop);
        proxies.forEach(HostedProxy::close);
        sites.forEach(Site::close);
    }
}
