package io.respool.route;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.regex.Pattern;

/**
 * Makes one INFO of a cluster's. Counts and sizes are summed over the primaries, and what is derived from them is worked
 * out again, so that the figures agree with each other. What describes one server is the first primary's.
 */
public final class ClusterInfo {
    private static final Set<String> SUMMED_SECTIONS = Set.of(
            "Clients", "Memory", "Stats", "CPU", "Commandstats", "Errorstats", "Latencystats", "Keyspace", "Keysizes");

    /** In the other sections, only these are merged. */
    private static final Pattern SUMMED_ELSEWHERE =
            Pattern.compile("rdb_changes_since_last_save|aof_(current|base)_size");

    /** The fields and attributes that take the greatest of the nodes' values. */
    private static final Pattern GREATEST = Pattern.compile(
            ".*(_recent_max_|_max$|_ms_max|_perc$|_ratio$|_active$"
                    + "|_running$|^current_.*_time$|^latest_|^instantaneous_eventloop_duration|^p\\d).*|loading|.*_in_progress");

    private static final Pattern NUMBER = Pattern.compile("-?\\d+(\\.\\d+)?");
    private static final String UNITS = "BKMGTP";

    private ClusterInfo() {}

    public static String merge(List<String> infos) {
        Map<String, Map<String, List<String>>> sections = new LinkedHashMap<>();
        infos.forEach(info -> collect(info, sections));
        List<String> texts = new ArrayList<>();
        sections.forEach((name, fields) -> {
            // Databases are listed by number, whichever nodes have them.
            Map<String, String> merged = name.equals("Keyspace")
                    ? new TreeMap<>(Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder()))
                    : new LinkedHashMap<>();
            fields.forEach(
                    (field, values) -> merged.put(field, isMerged(name, field) ? merge(field, values) : values.get(0)));
            StringBuilder text = new StringBuilder("# " + name + "\r\n");
            merged.forEach((field, value) -> {
                // A field such as "module" stands once for each thing that it lists.
                List<String> shown = field.equals("module")
                        ? fields.getOrDefault(field, List.of()).stream()
                                .distinct()
                                .toList()
                        : List.of(derived(field, value, merged));
                shown.forEach(
                        each -> text.append(field).append(':').append(each).append("\r\n"));
            });
            texts.add(text.toString());
        });
        return String.join("\r\n", texts);
    }

    /** Adds a node's values. A section that describes one server takes no field that the first primary lacks. */
    private static void collect(String info, Map<String, Map<String, List<String>>> sections) {
        boolean first = sections.isEmpty();
        String section = "";
        for (String line : info.lines().toList()) {
            int colon = line.indexOf(':');
            if (line.startsWith("# ")) {
                section = line.substring(2);
                sections.putIfAbsent(section, new LinkedHashMap<>());
            } else if (colon > 0 && (first || isMerged(section, line.substring(0, colon)))) {
                sections.computeIfAbsent(section, unused -> new LinkedHashMap<>())
                        .computeIfAbsent(line.substring(0, colon), unused -> new ArrayList<>())
                        .add(line.substring(colon + 1));
            }
        }
    }

    private static boolean isMerged(String section, String field) {
        return SUMMED_SECTIONS.contains(section)
                || SUMMED_ELSEWHERE.matcher(field).matches()
                || (section.equals("Persistence") && field.matches("loading|.*_in_progress"));
    }

    private static String merge(String field, List<String> values) {
        if (values.get(0).contains("=")) {
            return mergeAttributes(values);
        }
        if (!values.stream().allMatch(NUMBER.asMatchPredicate())) {
            return values.get(0);
        }
        if (field.equals("maxmemory") && values.contains("0")) {
            // One node without a limit leaves the whole without one.
            return "0";
        }
        BinaryOperator<BigDecimal> join = GREATEST.matcher(field).matches() ? BigDecimal::max : BigDecimal::add;
        return values.stream().map(BigDecimal::new).reduce(join).orElseThrow().toPlainString();
    }

    /** Merges values such as {@code keys=2,expires=1,avg_ttl=500}. */
    private static String mergeAttributes(List<String> values) {
        Map<String, List<String>> attributes = new LinkedHashMap<>();
        double ttlSum = 0;
        for (String value : values) {
            Map<String, String> own = new LinkedHashMap<>();
            for (String attribute : value.split(",", -1)) {
                String[] pair = attribute.split("=", 2);
                own.put(pair[0], pair[pair.length - 1]);
            }
            own.forEach((name, each) -> attributes
                    .computeIfAbsent(name, unused -> new ArrayList<>())
                    .add(each));
            ttlSum += number(own, "avg_ttl") * number(own, "expires");
        }
        Map<String, String> merged = new LinkedHashMap<>();
        attributes.forEach((name, each) -> merged.put(name, merge(name, each)));
        merged.replace("avg_ttl", Long.toString((long) (ttlSum / Math.max(1, number(merged, "expires")))));
        merged.replace("usec_per_call", quotient(number(merged, "usec"), number(merged, "calls")));
        List<String> pairs = new ArrayList<>();
        merged.forEach((name, value) -> pairs.add(name + "=" + value));
        return String.join(",", pairs);
    }

    private static String derived(String field, String value, Map<String, String> section) {
        String base = field.replaceFirst("_human$", "");
        if (!base.equals(field) && section.containsKey(base)) {
            return human(number(section, base));
        }
        double used = number(section, "used_memory");
        double beyondStartup = used - number(section, "used_memory_startup");
        return switch (field) {
            case "used_memory_peak_perc" -> quotient(100 * used, number(section, "used_memory_peak")) + "%";
            case "used_memory_dataset_perc" ->
                quotient(100 * number(section, "used_memory_dataset"), beyondStartup) + "%";
            case "mem_fragmentation_ratio" -> quotient(number(section, "used_memory_rss"), used);
            default -> value;
        };
    }

    /** A size as Redis writes it. */
    private static String human(double bytes) {
        int unit = 0;
        double amount = bytes;
        for (; amount >= 1024 && unit < UNITS.length() - 1; unit++) {
            amount /= 1024;
        }
        return String.format(Locale.ROOT, unit == 0 ? "%.0f%c" : "%.2f%c", amount, UNITS.charAt(unit));
    }

    private static String quotient(double dividend, double divisor) {
        return BigDecimal.valueOf(divisor == 0 ? 0 : dividend / divisor)
                .setScale(2, RoundingMode.HALF_UP)
                .toPlainString();
    }

    private static double number(Map<String, String> values, String name) {
        String value = values.getOrDefault(name, "");
        return NUMBER.matcher(value).matches() ? Double.parseDouble(value) : 0;
    }
}
