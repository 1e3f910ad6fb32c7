package io.respool.system.faults.history;

import io.respool.system.faults.history.Habit.Manner;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.system.faults.trial.RealHost;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.Supplier;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/** Clients that work at random, each by its habit, and reconnect whenever their connection ends. */
public final class Workload implements AutoCloseable {
    public static final String BIG_KEY = "open:big";
    static final String BIG_VALUE = "b".repeat(1 << 16);

    private record Queue(JobQueue jobs, int db, String key) {}

    private final Servers site;
    private final List<Actor> cast;
    private final Host host;
    private final Duration patience;
    private final ErrorTexts errors;
    private final Set<Queue> queues = new LinkedHashSet<>();
    private final Runnable join;
    private final List<Operation> operations = Collections.synchronizedList(new ArrayList<>());
    private final AtomicIntegerArray answers;
    private final Map<Integer, Operation> latest = new ConcurrentHashMap<>();
    private volatile boolean stopping;

    /** Starts that many clients of mixed habits, in every role. */
    public Workload(Servers site, int port, int clients, long seed, Duration patience) {
        this(
                site,
                IntStream.range(0, clients).mapToObj(Actor::mixed).toList(),
                actor -> port,
                seed,
                patience,
                new RealHost());
    }

    /** Starts the clients. One that hears nothing for as long as its patience counts as stalled. */
    public Workload(
            Servers site, List<Actor> cast, ToIntFunction<Actor> port, long seed, Duration patience, Host host) {
        this.site = site;
        this.cast = cast;
        this.host = host;
        this.patience = patience;
        errors = new ErrorTexts(site.addressOf(BIG_KEY));
        answers = new AtomicIntegerArray(cast.size());
        for (int db = 0; db < site.databases(); db++) {
            direct(db, Role.WHICH_DATABASE.get(1)).ok("SET", Role.WHICH_DATABASE.get(1), "database " + db);
            direct(db, Role.WHICH_PROTOCOL.get(1)).ok("HSET", Role.WHICH_PROTOCOL.get(1), "field", db);
            direct(db, BIG_KEY).ok("SET", BIG_KEY, BIG_VALUE);
        }
        if (cast.stream().anyMatch(actor -> actor.habit() == Habit.HOG)) {
            direct(0, Hog.KEY).ok("SET", Hog.KEY, Hog.VALUE);
        }
        Map<Integer, Role> roles = new HashMap<>();
        for (Actor actor : cast) {
            Role role = roles.computeIfAbsent(actor.role(), number -> Role.of(number, site));
            Queue queue =
                    new Queue(actor.queue(), role.db(), role.key(actor.queue().name()));
            if (queues.add(queue)) {
                queue.jobs().create(direct(queue.db(), queue.key()), queue.key());
            }
        }
        long[] seeds = new Random(seed).longs(cast.size()).toArray();
        join = host.start(cast.size(), number -> {
            Actor actor = cast.get(number);
            Random random = new Random(seeds[number]);
            while (!stopping) {
                visit(number, roles.get(actor.role()), port.applyAsInt(actor), random);
                host.rest(10);
            }
        });
    }

    private void visit(int number, Role role, int port, Random random) {
        Actor actor = cast.get(number);
        int id = host.nextSession();
        try (RespClient client =
                host.connect(port, "session " + id + " (" + actor + ")").timeout(patience)) {
            Session session = new Session(id, actor, client, host, operation -> {
                operations.add(operation);
                latest.put(number, operation);
                errors.overhear(operation.reply());
                answers.addAndGet(number, operation.outcome() == Outcome.ANSWERED ? 1 : 0);
            });
            Steps steps = new Steps(session, actor, role, site, random, errors, port);
            steps.greet();
            if (actor.habit().manner == Manner.LEAVER) {
                client.timeout(Duration.ofMillis(20 + random.nextInt(200)));
            }
            while (session.isOpen() && !stopping) {
                steps.next();
                host.rest(random.nextInt(actor.habit().longestRestMillis));
            }
        } catch (UncheckedIOException nobodyListens) {
            host.pause(50);
        }
    }

    /** Waits until every bystander has had that many more answers. */
    public void awaitAnswers(int more) {
        int[] before = IntStream.range(0, answers.length()).map(answers::get).toArray();
        Supplier<List<Integer>> unserved = () -> IntStream.range(0, before.length)
                .filter(i -> cast.get(i).habit().manner == Manner.BYSTANDER && answers.get(i) < before[i] + more)
                .boxed()
                .toList();
        if (!host.await(() -> unserved.get().isEmpty(), Duration.ofSeconds(60))) {
            List<String> clients = unserved.get().stream()
                    .map(i -> cast.get(i) + " after " + latest.get(i))
                    .toList();
            throw new AssertionError(clients.size() + " clients are not served: " + clients);
        }
    }

    /** What has been recorded so far. */
    public List<Operation> operations() {
        return List.of(operations.toArray(new Operation[0]));
    }

    /** What happened, once the clients have stopped and nothing that they sent is still on its way. */
    public History history(History.Peak connections, History.Peak memory, List<Span> cuts) {
        List<String> keys = new ArrayList<>(List.of(Role.FORBIDDEN_KEY));
        for (int group = 0; group < Role.GROUPS; group++) {
            keys.addAll(List.of(Role.key(group, "log"), Role.key(group, "checked"), Role.key(group, "queue")));
        }
        Map<String, List<String>> lists = new HashMap<>();
        for (int db = 0; db < site.databases(); db++) {
            for (String key : keys) {
                lists.put(
                        db + "/" + key, direct(db, key).ok("LRANGE", key, 0, -1).texts());
            }
        }
        for (Queue queue : queues) {
            lists.put(queue.db() + "/" + queue.key(), queue.jobs().rest(direct(queue.db(), queue.key()), queue.key()));
        }
        return new History(operations(), lists, !site.isCluster(), connections, memory, cuts);
    }

    private RespClient direct(int db, String key) {
        RespClient admin = site.adminOf(key);
        admin.ok("SELECT", db);
        return admin;
    }

    /** Has each client leave after its step, and does not wait for that. */
    public void stop() {
        stopping = true;
    }

    @Override
    public void close() {
        stop();
        join.run();
    }
}
