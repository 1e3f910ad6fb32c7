package io.respool.system.faults.trial;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.system.faults.Crew;
import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.system.faults.history.Checker;
import io.respool.system.faults.history.History;
import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.system.faults.history.Span;
import io.respool.system.faults.history.Steps;
import io.respool.system.faults.history.Workload;
import io.respool.system.faults.trial.Saboteur.Fault;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/**
 * Many clients work while links and servers fail, and the {@link Checker} then holds what they saw against the
 * promises. {@code -Drespool.seed=N} picks other work and faults; threads still interleave as they will.
 */
class SeededFaultTest {
    private static final long SEED = Long.getLong("respool.seed", 1);
    private static final int CLIENTS = 24;

    @Test
    void aStandaloneServer() {
        run("standalone", Site.standalone(), 1000);
    }

    @Test
    void aPrimaryFoundThroughSentinel() {
        run("Sentinel", Site.sentinel(), 200);
    }

    @Test
    void aClusterWhoseSlotsMove() {
        run("Cluster", Site.threePrimaries(), 270);
    }

    private static void run(String name, Site site, int faults) {
        String[] settings = {"budget=8", "workers=2", "timeout=500ms", "client-output-limit=1mb", "buffer-limit=8mb"};
        try (site;
                Front front = Front.start(site.url(), settings)) {
            AtomicLong mostBuffered = new AtomicLong();
            Map<Fault, Integer> struck;
            Workload workload = new Workload(site, front.port(), CLIENTS, SEED, Duration.ofSeconds(20));
            try (workload;
                    Crew crew = new Crew()) {
                crew.repeat(1, number -> hoard(front.port())).repeat(1, number -> {
                    mostBuffered.accumulateAndGet(front.snapshot().bufferBytes(), Math::max);
                    Pause.millis(10);
                });
                struck = new Saboteur(site, SEED).inject(faults);
                workload.awaitAnswers(20);
            }
            Rig.eventually(() -> Rig.assertIdle(front.snapshot()));

            int connections =
                    site.links().stream().mapToInt(FaultyLink::livePeak).max().orElseThrow();
            History history = workload.history(
                    new History.Peak(connections, front.budget() + site.bystanders()),
                    new History.Peak(mostBuffered.get(), front.snapshot().bufferLimitBytes()),
                    List.of(Span.ALWAYS));
            System.out.printf(
                    "%s, seed %d: faults %s; %d operations answered, %d refused, %d cut short; connections %s%n",
                    name,
                    SEED,
                    struck,
                    history.count(Outcome.ANSWERED),
                    history.count(Outcome.REFUSED),
                    history.count(Outcome.UNKNOWN),
                    history.connections());

            assertThat(Checker.check(history).broken())
                    .as("broken promises, seed %d", SEED)
                    .isEmpty();
            assertThat(struck).containsKeys(Fault.CUT, Fault.SILENCE, Fault.DELAY, Fault.RESTART);
            assertThat(history.count(Outcome.UNKNOWN))
                    .as("operations cut short")
                    .isPositive();
            for (Kind kind : Steps.MIXED_KINDS) {
                assertThat(history.count(kind, Outcome.ANSWERED)).as("%s", kind).isGreaterThan(10);
            }
        }
    }

    /** Asks for more than all clients together may hold, and reads none of it. */
    private static void hoard(int port) {
        try (RespClient client = RespClient.connect(port)) {
            client.send("AUTH", Site.PASSWORD)
                    .sendRaw(RespClient.encode("GET", Workload.BIG_KEY).repeat(300));
            Pause.millis(1500);
        } catch (UncheckedIOException closedEarly) {
            Pause.millis(100);
        }
    }
}
