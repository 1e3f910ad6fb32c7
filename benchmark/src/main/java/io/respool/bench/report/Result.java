package io.respool.bench.report;

import io.respool.bench.contender.Target;
import io.respool.bench.load.Load;
import io.respool.bench.measure.Figure;
import io.respool.bench.measure.Profile;
import io.respool.bench.measure.Sample;
import java.util.List;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/** How every target did on one load. */
public record Result(Load load, List<Row> rows) {
    /** One target's medians, or else why it has none. */
    public record Row(
            Target target,
            Sample sample,
            @Nullable String failure,
            @Nullable Profile profile) {}

    public List<Row> rows(Target.Role role) {
        return rows.stream().filter(row -> row.target.role() == role).toList();
    }

    /** Whether respool, or Redis by itself, could not run the load. A peer that cannot is merely reported. */
    public boolean failed() {
        return rows.stream()
                .anyMatch(row -> row.failure != null
                        && row.target.role() != Target.Role.PEER
                        && row.target.obstacle(load.setup()).isEmpty());
    }

    /** How many times better one row is on a figure than the best of some others on that figure. */
    static OptionalDouble advantage(Row ours, List<Row> others, Figure figure) {
        return ours.sample.get(figure).stream()
                .flatMap(value -> others.stream()
                        .flatMapToDouble(other -> other.sample.get(figure).stream())
                        .map(theirs -> figure.advantage(value, theirs)))
                .filter(ratio -> !Double.isNaN(ratio))
                .min();
    }
}
