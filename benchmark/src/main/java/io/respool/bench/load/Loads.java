package io.respool.bench.load;

import static io.respool.bench.contender.Setup.CROWD;
import static io.respool.bench.contender.Setup.DEFAULT;
import static io.respool.bench.load.Scripts.setGet;
import static io.respool.bench.measure.Figure.CONNECTIONS;
import static io.respool.bench.measure.Figure.CONNECTS;
import static io.respool.bench.measure.Figure.MEMORY;
import static io.respool.bench.measure.Figure.P50;
import static io.respool.bench.measure.Figure.P99;
import static io.respool.bench.measure.Figure.PROXY_BUSY;
import static io.respool.bench.measure.Figure.PROXY_CPU;
import static io.respool.bench.measure.Figure.REDIS_BUSY;
import static io.respool.bench.measure.Figure.REDIS_COMMANDS;
import static io.respool.bench.measure.Figure.START;
import static io.respool.bench.measure.Figure.START_IN_JVMS;
import static io.respool.bench.measure.Figure.THROUGHPUT;

import io.respool.bench.contender.Setup;
import io.respool.bench.contender.Topology;
import io.respool.bench.generator.Churn;
import io.respool.bench.generator.ClosedLoop;
import io.respool.bench.generator.FanOut;
import io.respool.bench.generator.FixedRate;
import io.respool.bench.generator.Invalidation;
import io.respool.bench.generator.JobQueue;
import io.respool.bench.generator.Script;
import io.respool.bench.generator.Traffic;
import io.respool.bench.generator.Trip;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Every load. Unless its description says otherwise, it is SET and GET of 64 bytes and a request is one command. */
public final class Loads {
    private static final int MB = 1_000_000;
    private static final Script ONE_BY_ONE = setGet(1, 64);
    private static final Script PIPELINE_16 = setGet(16, 64);
    private static final Setup LARGE = DEFAULT.withLargeValues();
    private static final Setup BUDGET_4 = DEFAULT.withBudget(4);

    private Loads() {}

    public static List<Load> all() {
        return Stream.of(
                        core(), rates(), latency(), shapes(), state(), waiting(), beside(), cache(), links(), process())
                .flatMap(List::stream)
                .toList();
    }

    private static List<Load> core() {
        Group group = new Group("core");
        return List.of(
                group.load("clients-1", "1 client", new RedisBenchmark(1, 1, 64)),
                group.load("clients-200", "200 clients", new RedisBenchmark(200, 1, 64)),
                // With this many clients, the slowest 1% in redis-benchmark's report are those waiting to be accepted.
                group.load("clients-2000", "2,000 clients", new RedisBenchmark(2_000, 1, 64))
                        .without(P99),
                group.load("clients-10000", "10,000 clients", new RedisBenchmark(CROWD, 1, 64))
                        .on(DEFAULT.withCrowd())
                        .without(P99),
                group.load("pipeline-16", "50 clients, pipeline 16", new RedisBenchmark(50, 16, 64)),
                group.load("pipeline-128", "50 clients, pipeline 128", new RedisBenchmark(50, 128, 64)),
                group.load("values-16k", "50 clients, 16 KiB values", new RedisBenchmark(50, 1, 16 * 1024))
                        .on(LARGE));
    }

    private static List<Load> rates() {
        Group group = new Group("core");
        return IntStream.of(2_000, 10_000, 30_000, 60_000, 90_000)
                .mapToObj(rate -> group.load(
                                "rate-" + rate,
                                "200 clients, %,d GETs a second at random moments, timed from when each was due"
                                        .formatted(rate),
                                new FixedRate(200, rate, Scripts::getOwnKey))
                        .after(Scripts.SET_OWN_KEYS)
                        .without(THROUGHPUT))
                .toList();
    }

    private static List<Load> latency() {
        Group group = new Group("latency");
        Traffic neighbours = new FixedRate(10, 1_000, ONE_BY_ONE);
        Traffic deep = new ClosedLoop(1, setGet(10_000, 64).uncounted());
        Traffic huge = new ClosedLoop(1, setGet(1, 100 * MB).uncounted());
        return List.of(
                group.load("latency-1", "1 client, timed to the microsecond", new ClosedLoop(1, ONE_BY_ONE)),
                group.load(
                        "latency-2000",
                        "2,000 clients, timed once all are connected",
                        new ClosedLoop(2_000, ONE_BY_ONE)),
                group.load(
                        "saturated", "200 clients, at all that the target can take", new ClosedLoop(200, ONE_BY_ONE)),
                group.load(
                                "beside-pipeline",
                                "1,000 requests a second beside a client at pipeline 10,000",
                                neighbours.beside(deep))
                        .showing(P50, P99, MEMORY, CONNECTIONS),
                group.load(
                                "beside-100mb",
                                "1,000 requests a second beside a client with 100 MB values",
                                neighbours.beside(huge))
                        .on(LARGE)
                        .showing(P50, P99, MEMORY, CONNECTIONS));
    }

    private static List<Load> shapes() {
        Group group = new Group("shapes");
        return List.of(
                group.load("values-8b", "50 clients, pipeline 16, 8-byte values", new ClosedLoop(50, setGet(16, 8))),
                group.load("values-1mb", "8 clients, 1 MB values", new ClosedLoop(8, setGet(1, MB)))
                        .on(LARGE),
                group.load("values-100mb", "1 client, 100 MB values", new ClosedLoop(1, setGet(1, 100 * MB)))
                        .on(LARGE)
                        .without(P99),
                group.load(
                                "wide",
                                "20 clients, LRANGE of 1,000 elements",
                                new ClosedLoop(Scripts.WIDE_CLIENTS, Scripts::wide))
                        .on(LARGE)
                        .after(Scripts.FILL_COLLECTIONS),
                group.load(
                                "nested",
                                "20 clients, XRANGE of 100 entries",
                                new ClosedLoop(Scripts.WIDE_CLIENTS, Scripts::nested))
                        .on(LARGE)
                        .after(Scripts.FILL_COLLECTIONS),
                group.load(
                        "mixed",
                        "50 clients, 12 different commands in each pipeline",
                        new ClosedLoop(50, Scripts::mixed)),
                group.load(
                        "resp3",
                        "50 clients, pipeline 8, with maps, sets, doubles and nulls",
                        new ClosedLoop(50, client -> Trip.HELLO_3, Scripts::resp3)),
                group.load("scripts", "200 clients, EVALSHA", new ClosedLoop(200, Scripts::evalsha))
                        .after(Scripts.LOAD_SCRIPT),
                group.load(
                                "hot-key",
                                "10,000 clients reading one key",
                                Generated.crowd(
                                        clients -> new ClosedLoop(clients, client -> List.of(Scripts.GET_HOT_KEY))))
                        .on(DEFAULT.withCrowd())
                        .after(Scripts.SET_HOT_KEY)
                        .with(REDIS_COMMANDS));
    }

    private static List<Load> state() {
        Group group = new Group("state");
        return List.of(
                group.load(
                        "multi",
                        "200 clients; a request is MULTI, SET, GET and EXEC in one write",
                        new ClosedLoop(200, Scripts::transaction)),
                group.load(
                        "watch",
                        "200 clients; a request is WATCH with a read, then a transaction",
                        new ClosedLoop(200, Scripts::checkAndSet)),
                group.load(
                        "databases", "200 clients in 16 databases", new ClosedLoop(200, Scripts::select, ONE_BY_ONE)),
                group.load("users", "200 clients of 50 users", new ClosedLoop(200, Scripts.logIn(50), ONE_BY_ONE))
                        .after(Scripts.addUsers(50)),
                group.load(
                                "users-500",
                                "2,000 clients of 500 users",
                                new ClosedLoop(2_000, Scripts.logIn(500), ONE_BY_ONE))
                        .after(Scripts.addUsers(500)),
                group.load(
                                "churn",
                                "20 clients; a request is connect, SELECT, GET and close",
                                new Churn(20, Scripts.select(0), Scripts.GET_HOT_KEY))
                        .after(Scripts.SET_HOT_KEY)
                        .with(CONNECTS),
                group.load(
                                "churn-hello",
                                "20 clients; a request is connect, HELLO 3, GET and close",
                                new Churn(20, Trip.HELLO_3, Scripts.GET_HOT_KEY))
                        .after(Scripts.SET_HOT_KEY)
                        .with(CONNECTS));
    }

    private static List<Load> waiting() {
        Group group = new Group("waiting");
        return List.of(
                group.load(
                                "wake-up",
                                "From LPUSH until the one worker in BRPOP has the job",
                                new JobQueue(1, 1, Duration.ofMillis(1)))
                        .on(BUDGET_4)
                        .without(THROUGHPUT),
                group.load(
                                "jobs",
                                "1,000 workers in BRPOP, 200 jobs under way; a request is a job",
                                new JobQueue(1_000, 200, Duration.ZERO))
                        .on(BUDGET_4),
                group.load(
                                "idle-workers",
                                "10,000 workers in BRPOP on 100 empty lists",
                                Generated.crowd(workers -> JobQueue.waiting(workers, 100))
                                        .idle())
                        .on(BUDGET_4.withCrowd())
                        .showing(PROXY_BUSY, REDIS_BUSY, MEMORY, CONNECTIONS),
                group.load(
                                "idle-queues",
                                "10,000 workers in BRPOP on 1,000 empty lists",
                                Generated.crowd(workers -> JobQueue.waiting(workers, 1_000))
                                        .idle())
                        .on(BUDGET_4.withCrowd())
                        .showing(PROXY_BUSY, REDIS_BUSY, MEMORY, CONNECTIONS),
                group.load("fan-out", "1,000 subscribers; a request is a message to them all", new FanOut(1_000))
                        .on(BUDGET_4),
                group.load(
                                "tracking",
                                "100 caches; a request is a GET, another's SET and the invalidation",
                                new Invalidation(100))
                        .on(BUDGET_4));
    }

    /** What other features cost a load that does not use them, and a server that runs them all. */
    private static List<Load> beside() {
        Group group = new Group("beside");
        Traffic features =
                JobQueue.waiting(1, 1).beside(Scripts.QUIET_SUBSCRIBER).beside(Scripts.QUIET_WATCHER);
        Traffic plain = new ClosedLoop(50, PIPELINE_16);
        Traffic everyday = new FixedRate(200, 30_000, Scripts::getOwnKey);
        Traffic pushes = new ClosedLoop(50, Scripts::pushes);
        Traffic publishes = new ClosedLoop(50, Scripts::publishes);
        Traffic scripts = new ClosedLoop(50, Scripts::evalshas);
        Traffic everything = new ClosedLoop(100, ONE_BY_ONE)
                .beside(new ClosedLoop(20, Scripts.logIn(50), client -> Scripts.mixed(1000 + client)))
                .beside(new ClosedLoop(20, client -> Scripts.evalsha(2000 + client)))
                .beside(new ClosedLoop(20, client -> Scripts.transaction(3000 + client)))
                .beside(new ClosedLoop(10, client -> Scripts.checkAndSet(4000 + client)))
                .beside(new JobQueue(50, 10, Duration.ZERO))
                .beside(new FanOut(20))
                .beside(new Invalidation(10))
                .beside(new Churn(2, Scripts.select(0), Scripts.GET_HOT_KEY));
        return List.of(
                group.load("plain", "50 clients, pipeline 16", plain),
                group.load(
                        "plain-beside", "The same beside a waiter, a subscriber and a watcher", plain.beside(features)),
                group.load("everyday", "200 clients, 30,000 GETs a second at random moments", everyday)
                        .after(Scripts.SET_OWN_KEYS),
                group.load(
                                "everyday-beside",
                                "The same beside a waiter, a subscriber and a watcher",
                                everyday.beside(features))
                        .after(Scripts.SET_OWN_KEYS),
                group.load("everyday-pools", "The same beside 99 idle pools", everyday)
                        .on(DEFAULT.withPools(100))
                        .after(Scripts.SET_OWN_KEYS)
                        .forRespoolOnly(),
                group.load("lpush", "50 clients, LPUSH and RPOP at pipeline 16", pushes),
                group.load(
                        "lpush-beside",
                        "The same beside a waiter, a subscriber and a watcher",
                        pushes.beside(features)),
                group.load("publish", "50 clients, PUBLISH at pipeline 16", publishes),
                group.load(
                        "publish-beside",
                        "The same beside a waiter, a subscriber and a watcher",
                        publishes.beside(features)),
                group.load("evalsha", "50 clients, EVALSHA at pipeline 16", scripts)
                        .after(Scripts.LOAD_SCRIPT),
                group.load(
                                "evalsha-beside",
                                "The same beside a waiter, a subscriber and a watcher",
                                scripts.beside(features))
                        .after(Scripts.LOAD_SCRIPT),
                group.load(
                                "everything",
                                "Plain and mixed commands, users, scripts, transactions, WATCH, a queue, subscribers, clients' caches and churn at once",
                                everything)
                        .after(Stream.of(Scripts.addUsers(50), Scripts.LOAD_SCRIPT, Scripts.SET_HOT_KEY)
                                .flatMap(List::stream)
                                .toList()));
    }

    private static List<Load> cache() {
        Group group = new Group("cache");
        Setup cached = DEFAULT.withCache(Keyspace.PATTERN);
        Keyspace hashes = Keyspace.hashes(10_000);
        Keyspace strings = Keyspace.strings(10_000);
        Keyspace many = Keyspace.strings(500_000);
        return List.of(
                group.load(
                                "cache-hashes",
                                "200 clients, 10,000 hashes of 100 fields by Zipf's law, 1% writes",
                                new ClosedLoop(200, hashes.script(1, 0.01, 1)))
                        .on(cached)
                        .after(hashes.fill()),
                group.load(
                                "cache-strings",
                                "200 clients, 10,000 strings by Zipf's law at pipeline 16, 1% writes",
                                new ClosedLoop(200, strings.script(1, 0.01, 16)))
                        .on(cached)
                        .after(strings.fill()),
                group.load(
                                "cache-distant",
                                "20 clients read one key, with 250 ms of round trip to Redis; give --flags='--cache-staleness 1s'",
                                new FixedRate(20, 1_000, client -> List.of(Scripts.GET_HOT_KEY)))
                        .on(DEFAULT.withCache("hot").over(Topology.DISTANT))
                        .after(Scripts.SET_HOT_KEY)
                        .showing(P50, P99),
                group.load(
                                "cache-uniform",
                                "200 clients, 500,000 strings read evenly, far more than fit",
                                new ClosedLoop(200, many.script(0, 0.01, 1)))
                        .on(cached)
                        .after(many.fill()),
                group.load(
                                "cache-writes",
                                "200 clients, 10,000 strings by Zipf's law, half writes",
                                new ClosedLoop(200, strings.script(1, 0.5, 1)))
                        .on(cached)
                        .after(strings.fill()));
    }

    private static List<Load> links() {
        Group group = new Group("links");
        Traffic unpipelined = new ClosedLoop(200, ONE_BY_ONE);
        Traffic pipelined = new ClosedLoop(50, PIPELINE_16);
        return List.of(
                group.load("distant", "200 clients, 250 ms of round trip to Redis", unpipelined)
                        .on(BUDGET_4.over(Topology.DISTANT))
                        .showing(P50, P99, CONNECTIONS),
                group.load("tls", "200 clients, TLS on both sides", unpipelined).on(DEFAULT.over(Topology.TLS)),
                group.load("unix", "200 clients, Unix sockets on both sides", unpipelined)
                        .on(DEFAULT.over(Topology.UNIX)),
                group.load("cluster", "50 clients, pipeline 16 across three nodes", pipelined)
                        .on(DEFAULT.over(Topology.CLUSTER)),
                group.load("two-workers", "200 clients, two threads in each proxy but twemproxy", unpipelined)
                        .on(DEFAULT.withWorkers(2)));
    }

    private static List<Load> process() {
        Group group = new Group("process");
        Driver firstSecond =
                new Cold(Generated.of(new ClosedLoop(200, ONE_BY_ONE)).fromTheFirstRequest());
        return List.of(
                group.load("scrape", "GET /metrics with 10,000 clients connected", new Scrape())
                        .forRespoolOnly()
                        .showing(P50, P99, PROXY_CPU, MEMORY),
                group.load("first-second", "200 clients, in the first second after the proxy is ready", firstSecond),
                group.load("start", "From launch to the first answer", Cold.START_TIME)
                        .showing(START, START_IN_JVMS));
    }

    private record Group(String name) {
        Load load(String id, String description, Driver driver) {
            return Load.of(name, id, description, driver);
        }

        Load load(String id, String description, Traffic traffic) {
            return load(id, description, Generated.of(traffic));
        }
    }
}
