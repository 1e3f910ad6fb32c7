package io.respool.bench.report;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.bench.contender.Direct;
import io.respool.bench.contender.HaProxy;
import io.respool.bench.contender.Predixy;
import io.respool.bench.contender.Respool;
import io.respool.bench.contender.Target;
import io.respool.bench.contender.Twemproxy;
import io.respool.bench.load.Loads;
import io.respool.bench.measure.Figure;
import io.respool.bench.measure.Sample;
import io.respool.bench.report.Result.Row;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;

class ReportTest {
    private static final Target RESPOOL = new Respool("respool", Path.of("respool"), List.of());
    private static final Result RESULT = result(
            row(new Direct(), 1_000, 0.1),
            row(new HaProxy(), 400, 8),
            row(new Twemproxy(), 100, 6),
            new Row(new Predixy(Path.of("predixy")), new Sample(), "closed a connection", null),
            row(RESPOOL, 200, 2));

    @Test
    void bestPeerIsChosenForEachFigureAndIsNeverDirect() {
        assertThat(Tables.of(RESULT))
                .contains("| *respool vs best peer* | 0.5x |  |  | 3x |")
                .contains("| *respool vs twemproxy* | 2x |  |  | 3x |")
                .contains("- No figures for predixy: closed a connection");
    }

    @Test
    void chartShowsLossesAsWellAsWins() {
        assertThat(Chart.of(List.of(RESULT))).contains("class='win'", ">3.00x<", "class='loss'", ">2.00x worse<");
    }

    @Test
    void onlyRespoolsFailureFailsTheBenchmark() {
        assertThat(RESULT.failed()).isFalse();
        assertThat(result(new Row(RESPOOL, new Sample(), "closed a connection", null))
                        .failed())
                .isTrue();
    }

    @Test
    void medianIgnoresOneWildRound() {
        List<Sample> rounds = DoubleStream.of(5, 900, 4)
                .mapToObj(value -> new Sample().put(Figure.P99, value))
                .toList();
        assertThat(Sample.median(rounds).get(Figure.P99)).hasValue(5);
        assertThat(Sample.median(rounds).get(Figure.P50)).isEmpty();
    }

    private static Result result(Row... rows) {
        return new Result(Loads.all().get(0), List.of(rows));
    }

    private static Row row(Target target, double throughput, double proxyCpu) {
        return new Row(
                target, new Sample().put(Figure.THROUGHPUT, throughput).put(Figure.PROXY_CPU, proxyCpu), null, null);
    }
}
