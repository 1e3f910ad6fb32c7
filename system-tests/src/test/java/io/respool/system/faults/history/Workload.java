package io.respool.system.faults.history;

import io.respool.system.faults.Crew;
import io.respool.system.faults.Pause;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;

/** Clients in every role, each of which works at random and reconnects whenever its connection ends. */
final class Workload implements AutoCloseable {
    static final String BIG_KEY = "open:big";

    private final Site site;
    private final Crew crew = new Crew();
    private final List<Operation> operations = Collections.synchronizedList(new ArrayList<>());
    private final AtomicInteger sessions = new AtomicInteger();
    private final AtomicIntegerArray answers;

    /** Starts the clients. One that hears nothing for as long as its patience counts as stalled. */
    Workload(Site site, int port, int clients, long seed, Duration patience) {
        this.site = site;
        answers = new AtomicIntegerArray(clients);
        for (int db = 0; db < site.databases(); db++) {
            direct(db, Role.WHICH_DATABASE.get(1)).ok("SET", Role.WHICH_DATABASE.get(1), "database " + db);
            direct(db, Role.WHICH_PROTOCOL.get(1)).ok("HSET", Role.WHICH_PROTOCOL.get(1), "field", db);
        }
        direct(0, BIG_KEY).ok("SET", BIG_KEY, "b".repeat(1 << 16));
        List<Role> roles =
                IntStream.range(0, clients).mapToObj(i -> Role.of(i, site)).toList();
        crew.start(clients, number -> work(number, roles.get(number), port, new Random(seed + number), patience));
    }

    private void work(int number, Role role, int port, Random random, Duration patience) {
        while (!crew.isStopping()) {
            try (RespClient client = RespClient.connect(port).timeout(patience)) {
                Session session = new Session(sessions.incrementAndGet(), role, random, client, operation -> {
                    operations.add(operation);
                    answers.addAndGet(number, operation.outcome() == Outcome.ANSWERED ? 1 : 0);
                });
                session.greet();
                while (session.isOpen() && !crew.isStopping()) {
                    session.step();
                    Pause.millis(random.nextInt(20));
                }
            }
            Pause.millis(10);
        }
    }

    /** Waits until every client has had that many more answers. */
    void awaitAnswers(int more) {
        int[] before = IntStream.range(0, answers.length()).map(answers::get).toArray();
        Awaitility.await("every client is served")
                .atMost(Duration.ofSeconds(40))
                .until(() -> IntStream.range(0, before.length).allMatch(i -> answers.get(i) >= before[i] + more));
    }

    /** What happened, once the clients have stopped and nothing that they sent is still on its way. */
    History history(History.Peak connections, History.Peak buffers) {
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
        return new History(List.copyOf(operations), lists, !site.isCluster(), connections, buffers);
    }

    private RespClient direct(int db, String key) {
        RespClient admin = site.owner().apply(key).admin();
        admin.ok("SELECT", db);
        return admin;
    }

    @Override
    public void close() {
        crew.close();
    }
}
