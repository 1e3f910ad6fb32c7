package io.respool.bench.load;

import io.respool.bench.contender.Setup;
import io.respool.bench.measure.Figure;
import java.util.List;
import java.util.stream.Stream;

/**
 * One row of the benchmark.
 *
 * @param preparation commands that are run directly on Redis first
 * @param figures the columns that mean something for it
 * @param respoolOnly whether it has no meaning for the other targets
 */
public record Load(
        String group,
        String name,
        String description,
        Driver driver,
        Setup setup,
        List<List<String>> preparation,
        List<Figure> figures,
        boolean respoolOnly) {

    private static final List<Figure> USUAL = List.of(
            Figure.THROUGHPUT,
            Figure.P50,
            Figure.P99,
            Figure.PROXY_CPU,
            Figure.REDIS_CPU,
            Figure.MEMORY,
            Figure.CONNECTIONS);

    static Load of(String group, String name, String description, Driver driver) {
        return new Load(group, name, description, driver, Setup.DEFAULT, List.of(), USUAL, false);
    }

    Load on(Setup other) {
        return new Load(group, name, description, driver, other, preparation, figures, respoolOnly);
    }

    Load after(List<List<String>> commands) {
        return new Load(group, name, description, driver, setup, commands, figures, respoolOnly);
    }

    Load showing(Figure... only) {
        return new Load(group, name, description, driver, setup, preparation, List.of(only), respoolOnly);
    }

    Load with(Figure extra) {
        return showing(Stream.concat(figures.stream(), Stream.of(extra)).toArray(Figure[]::new));
    }

    Load without(Figure left) {
        return showing(figures.stream().filter(figure -> figure != left).toArray(Figure[]::new));
    }

    Load forRespoolOnly() {
        return new Load(group, name, description, driver, setup, preparation, figures, true);
    }
}
