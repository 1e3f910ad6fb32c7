package io.respool.system.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Io;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** About a minute of fixed seeds. {@code bin/simulate} plays as many as there is time for. */
@Timeout(value = 15, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class SimulationTest {
    private static final int SEEDS = 80;
    private static final int REPLAYED = 12;

    /** The simulation needs a JVM with flags of its own. */
    private static List<String> simulate(int first, int count) {
        List<String> command = new ArrayList<>(
                List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(
                List.of("@simulation.options", "-cp", System.getProperty("java.class.path"), Simulate.class.getName()));
        command.addAll(List.of("--seed", "" + first, "--seeds", "" + count));
        Process process = Io.get(new ProcessBuilder(command).redirectErrorStream(true)::start);
        try {
            List<String> output = process.inputReader(UTF_8).lines().toList();
            assertThat(process.onExit().join().exitValue())
                    .withFailMessage(() -> String.join(
                            "\n",
                            output.stream()
                                    .filter(line -> !line.contains(": ok,"))
                                    .toList()))
                    .isZero();
            return output.stream().filter(line -> line.startsWith("seed ")).toList();
        } finally {
            process.destroyForcibly();
        }
    }

    @Test
    void theSeedsKeepEveryPromiseAndPlayAlikeInAnotherJvm() {
        List<String> verdicts = simulate(1, SEEDS);

        assertThat(verdicts)
                .hasSize(SEEDS)
                .allMatch(line -> line.matches("seed \\d+: ok, [1-9]\\d+ operations, digest \\w+"));
        assertThat(simulate(1 + SEEDS - REPLAYED, REPLAYED)).isEqualTo(verdicts.subList(SEEDS - REPLAYED, SEEDS));
    }

    @Test
    void theSeedsDrawEveryTopologyAndSeveralPoolsAndLoops() {
        List<Scenario> scenarios =
                LongStream.rangeClosed(1, SEEDS).mapToObj(Scenario::draw).toList();

        assertThat(scenarios).flatMap(Scenario::pools).map(PoolPlan::topology).contains(Deployment.Topology.values());
        assertThat(scenarios).map(scenario -> scenario.pools().size()).contains(1, 2);
        assertThat(scenarios).map(Scenario::workers).contains(1, 4);
    }
}
