package io.respool.bench.report;

import io.respool.bench.contender.Target.Role;
import io.respool.bench.measure.Figure;
import java.util.List;
import java.util.Locale;
import java.util.OptionalDouble;

/** respool against the best peer on each load, as SVG: bars to the right for wins and to the left for losses. */
public final class Chart {
    private record Column(Figure figure, String title) {}

    private static final List<Column> COLUMNS = List.of(
            new Column(Figure.PROXY_CPU, "Proxy CPU"),
            new Column(Figure.REDIS_CPU, "Redis CPU"),
            new Column(Figure.THROUGHPUT, "Throughput"),
            new Column(Figure.P99, "p99 latency"),
            new Column(Figure.MEMORY, "Memory"));
    private static final int LABELS = 120;
    private static final int COLUMN = 160;
    private static final int TOP = 78;
    private static final int ROW = 20;
    private static final int LONGEST_BAR = 72;
    private static final double LONGEST_RATIO = 8;
    /** Ratios this near to 1 are within the noise between rounds. */
    private static final double TIE = 1.05;

    private static final String STYLE = """
            <style>
              text { font: 12px system-ui, sans-serif; fill: #1f2328 }
              .head { font-weight: 600 } .page { fill: #ffffff } .stripe { fill: #8080801a }
              .axis, .tie { fill: #8c959f } .win { fill: #2f81f7 } .loss { fill: #e8702a }
              @media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } }
            </style>
            """;

    private final StringBuilder svg = new StringBuilder();

    private Chart() {}

    public static String of(List<Result> results) {
        List<Result> compared = results.stream()
                .filter(result -> COLUMNS.stream()
                        .anyMatch(column -> ratio(result, column).isPresent()))
                .toList();
        return new Chart().draw(compared);
    }

    private String draw(List<Result> results) {
        int width = LABELS + COLUMNS.size() * COLUMN + 10;
        int height = TOP + results.size() * ROW + 10;
        svg.append(
                        "<svg xmlns='http://www.w3.org/2000/svg' role='img' width='%1$s' height='%2$s' viewBox='0 0 %1$s %2$s'>\n"
                                .formatted(width, height))
                .append(STYLE);
        box("page", 0, 0, width, height);
        text("head", 10, 22, "start", "respool against the best peer on each figure");
        text(
                "",
                10,
                40,
                "start",
                "Right of the line respool is that many times better; left of it, worse. Log scale, cut off at 8x.");
        for (int row = 0; row < results.size(); row++) {
            if (row % 2 == 0) {
                box("stripe", 0, TOP + row * ROW, width, ROW);
            }
            text("", 10, TOP + row * ROW + 14, "start", results.get(row).load().name());
        }
        for (int column = 0; column < COLUMNS.size(); column++) {
            int axis = LABELS + column * COLUMN + COLUMN / 2;
            text("head", axis, TOP - 8, "middle", COLUMNS.get(column).title());
            box("axis", axis, TOP, 1, results.size() * ROW);
            for (int row = 0; row < results.size(); row++) {
                int top = TOP + row * ROW;
                ratio(results.get(row), COLUMNS.get(column)).ifPresent(ratio -> bar(axis, top, ratio));
            }
        }
        return svg.append("</svg>\n").toString();
    }

    private void bar(int axis, int top, double ratio) {
        boolean win = ratio >= 1;
        double times = win ? ratio : 1 / ratio;
        int length = (int) Math.round(LONGEST_BAR * Math.min(1, Math.log(times) / Math.log(LONGEST_RATIO)));
        box(times < TIE ? "tie" : win ? "win" : "loss", win ? axis + 1 : axis - length, top + 4, length, ROW - 8);
        String label = String.format(Locale.ROOT, times < 10 ? "%.2fx" : "%.0fx", times);
        text("", win ? axis - 5 : axis + 6, top + 14, win ? "end" : "start", win ? label : label + " worse");
    }

    private void box(String style, int x, int y, int width, int height) {
        svg.append("<rect class='%s' x='%s' y='%s' width='%s' height='%s'/>\n".formatted(style, x, y, width, height));
    }

    private void text(String style, int x, int y, String anchor, String text) {
        svg.append("<text class='%s' x='%s' y='%s' text-anchor='%s'>%s</text>\n".formatted(style, x, y, anchor, text));
    }

    private static OptionalDouble ratio(Result result, Column column) {
        List<Result.Row> ours = result.rows(Role.RESPOOL);
        return ours.isEmpty() || !result.load().figures().contains(column.figure())
                ? OptionalDouble.empty()
                : Result.advantage(ours.get(0), result.rows(Role.PEER), column.figure());
    }
}
