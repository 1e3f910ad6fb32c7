package io.respool.bench.measure;

import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;

/** The figures of one run. Those that do not apply, such as proxy CPU without a proxy, are absent. */
public final class Sample {
    private final Map<Figure, Double> values = new EnumMap<>(Figure.class);

    /** Sets a figure, unless it is a rate of nothing. */
    public Sample put(Figure figure, double value) {
        if (Double.isFinite(value)) {
            values.put(figure, value);
        }
        return this;
    }

    public OptionalDouble get(Figure figure) {
        Double value = values.get(figure);
        return value == null ? OptionalDouble.empty() : OptionalDouble.of(value);
    }

    /** The median of each figure by itself. */
    public static Sample median(List<Sample> samples) {
        Sample combined = new Sample();
        for (Figure figure : Figure.values()) {
            double[] sorted = samples.stream()
                    .flatMapToDouble(sample -> sample.get(figure).stream())
                    .sorted()
                    .toArray();
            if (sorted.length > 0) {
                combined.put(figure, (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2);
            }
        }
        return combined;
    }
}
