package io.respool.bench.report;

import io.respool.bench.contender.Target.Role;
import io.respool.bench.measure.Figure;
import io.respool.bench.measure.Profile;
import io.respool.bench.report.Result.Row;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;
import java.util.Locale;
import java.util.OptionalDouble;
import java.util.function.Function;
import java.util.stream.Collectors;

/** A result as Markdown. */
public final class Tables {
    private static final double NOTABLE_COMPILER_PERCENT = 3;
    private static final int TOP_FRAMES = 25;

    private Tables() {}

    public static String of(Result result) {
        List<Figure> figures = result.load().figures();
        StringBuilder out = new StringBuilder("### %s\n\n%s.\n\n"
                .formatted(result.load().name(), result.load().description()));
        out.append(line("", figures, Figure::title)).append(line("---", figures, figure -> "--:"));
        List<Row> measured = result.rows().stream()
                .filter(row -> figures.stream()
                        .anyMatch(figure -> row.sample().get(figure).isPresent()))
                .toList();
        for (Row row : measured) {
            out.append(line(
                    row.target().name(), figures, figure -> cell(row.sample().get(figure), "")));
        }
        result.rows(Role.RESPOOL).stream()
                .findFirst()
                .filter(measured::contains)
                .ifPresent(ours -> {
                    List<Row> peers = result.rows(Role.PEER).stream()
                            .filter(measured::contains)
                            .toList();
                    if (peers.size() > 1) {
                        out.append(ratios("best peer", ours, peers, figures));
                    }
                    for (Row other : measured) {
                        if (other != ours) {
                            out.append(ratios(other.target().name(), ours, List.of(other), figures));
                        }
                    }
                });
        String notes = result.rows().stream().map(Tables::note).collect(Collectors.joining());
        out.append(notes.isEmpty() ? "" : "\n" + notes);
        result.rows().forEach(row -> out.append(profile(row)));
        return out.toString();
    }

    /** Three significant digits, without an exponent. */
    static String number(double value) {
        if (Double.isInfinite(value)) {
            return "∞";
        }
        BigDecimal exact = BigDecimal.valueOf(value);
        // Whole numbers are counts, such as of connections, and stay exact.
        BigDecimal shown = value == Math.rint(value) ? exact.stripTrailingZeros() : exact.round(new MathContext(3));
        return String.format(Locale.ROOT, "%,." + Math.max(0, shown.scale()) + "f", shown);
    }

    private static String ratios(String against, Row ours, List<Row> others, List<Figure> figures) {
        String label = "*%s vs %s*".formatted(ours.target().name(), against);
        return line(label, figures, figure -> cell(Result.advantage(ours, others, figure), "x"));
    }

    private static String note(Row row) {
        if (row.failure() != null) {
            return "- No figures for %s: %s\n".formatted(row.target().name(), row.failure());
        }
        double compiler = row.sample().get(Figure.COMPILER_SHARE).orElse(0);
        return compiler < NOTABLE_COMPILER_PERCENT
                ? ""
                : "- %s: the JIT compiler took %s%% of its CPU.\n"
                        .formatted(row.target().name(), number(compiler));
    }

    private static String profile(Row row) {
        Profile profile = row.profile();
        if (profile == null || row.failure() != null || !Double.isFinite(profile.perRequest())) {
            return "";
        }
        String unit = profile.event().unit();
        StringBuilder out =
                new StringBuilder("\n%s, as sampled: %s %s per request.\n\n| Per request | Frame |\n|--:|---|\n"
                        .formatted(row.target().name(), number(profile.perRequest()), unit));
        profile.top(TOP_FRAMES)
                .forEach(frame -> out.append("| %s | `%s` |\n".formatted(number(frame.getValue()), frame.getKey())));
        return out.toString();
    }

    private static String cell(OptionalDouble value, String suffix) {
        return value.isPresent() ? number(value.getAsDouble()) + suffix : "";
    }

    private static String line(String label, List<Figure> figures, Function<Figure, String> cell) {
        return figures.stream().map(cell).collect(Collectors.joining(" | ", "| " + label + " | ", " |\n"));
    }
}
