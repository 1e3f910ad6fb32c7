package io.respool.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.bench.contender.Direct;
import io.respool.bench.contender.Machine;
import io.respool.bench.load.Load;
import io.respool.bench.load.Loads;
import io.respool.bench.measure.Figure;
import io.respool.bench.report.Result;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The benchmark reads /proc and uses epoll. */
@EnabledOnOs(OS.LINUX)
class ComparisonTest {
    @TempDir
    private Path scratch;

    @Test
    void countsWhatRedisCounts() {
        Result.Row row = run(load("databases")).rows().get(0);
        assertThat(row.failure()).isNull();
        assertThat(row.sample().get(Figure.CONNECTIONS)).hasValue(200);
        assertThat(row.sample().get(Figure.REDIS_CPU).orElseThrow()).isPositive();
        assertThat(row.sample().get(Figure.PROXY_CPU)).isEmpty();
    }

    @Test
    void errorRepliesGiveNoFigures() {
        Load load = load("scripts");
        Load unprepared = new Load(
                load.group(),
                load.name(),
                load.description(),
                load.driver(),
                load.setup(),
                List.of(),
                load.figures(),
                false);
        Result result = run(unprepared);
        assertThat(result.failed()).isTrue();
        assertThat(result.rows().get(0).failure()).contains("NOSCRIPT");
        assertThat(result.rows().get(0).sample().get(Figure.THROUGHPUT)).isEmpty();
    }

    private Result run(Load load) {
        Duration brief = Duration.ofMillis(50);
        return new Comparison(new Machine(List.of(0), List.of(0)), scratch, 1, brief, brief, null)
                .run(load, List.of(new Direct()));
    }

    private static Load load(String name) {
        return Loads.all().stream()
                .filter(load -> load.name().equals(name))
                .findFirst()
                .orElseThrow();
    }
}
