package io.respool.system.simulation;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.respool.system.faults.history.Findings;
import io.respool.system.faults.history.Operation;
import io.respool.system.simulation.world.Scheduler;
import io.respool.system.simulation.world.Trace;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.zip.CRC32C;

/** What came of one seed. */
record Verdict(Scenario scenario, Findings findings, List<Operation> operations, Trace trace) {
    /** Marks the moment in a trace at which a promise was broken, where no operation shows that. */
    static final String BREACH = "BREACH: ";

    private static final int SHOWN_EVENTS = 25;
    private static final int SHOWN_BYTES = 25;
    private static final int LINE_LENGTH = 220;

    /** How a finding names its operation's session and end. */
    private static final Pattern OPERATION = Pattern.compile("by session (\\d+) .*? at \\d+\\.\\.(\\d+) ms");

    private static final Pattern TOKEN = Pattern.compile("\\b\\d+\\.\\d{5}\\b");

    boolean isClean() {
        return findings.broken().isEmpty();
    }

    /** Of each operation, with its times and its reply. For an episode that is only how it differed from the direct play. */
    String digest() {
        CRC32C sum = new CRC32C();
        for (Operation operation : operations) {
            String head = operation.session() + " " + operation.kind() + operation.span() + operation.outcome();
            sum.update((head + operation.tokens() + operation.reply()).getBytes(ISO_8859_1));
        }
        return HexFormat.of().toHexDigits((int) sum.getValue());
    }

    String lastLine() {
        return "seed %d: %s, %d operations, digest %s"
                .formatted(scenario.seed(), isClean() ? "ok" : "FAILED", operations.size(), digest());
    }

    String wholeTrace() {
        return scenario + trace.lines().stream().map(line -> line + "\n").collect(Collectors.joining());
    }

    /**
     * The findings, and what led to the first: the last accidents and log lines before it and, if it names an operation,
     * the last bytes of that session's connections, and all that carried its first token.
     */
    String report() {
        Matcher first = OPERATION.matcher(findings.toString());
        boolean named = first.find();
        long end = named ? (Long.parseLong(first.group(2)) + 1) * Scheduler.MILLISECOND : breachNanos();
        List<Trace.Line> before =
                trace.lines().stream().filter(line -> line.nanos() <= end).toList();
        Set<Integer> ports = named ? portsOf(before, first.group(1)) : Set.of();
        Matcher token = TOKEN.matcher(findings.toString());
        String written = token.find() ? token.group() : null;
        List<Trace.Line> carrying = last(
                SHOWN_BYTES,
                before.stream()
                        .filter(line -> written != null
                                && line.weight() == Trace.Weight.BYTES
                                && new String(line.start(), ISO_8859_1).contains(written))
                        .toList());
        List<Trace.Line> events = last(
                SHOWN_EVENTS,
                before.stream()
                        .filter(line -> line.weight() == Trace.Weight.EVENT)
                        .toList());
        List<Trace.Line> bytes = last(
                SHOWN_BYTES,
                before.stream()
                        .filter(line -> ports.contains(line.from()) || ports.contains(line.to()))
                        .toList());
        return scenario.toString()
                + before.stream()
                        .filter(line -> events.contains(line) || bytes.contains(line) || carrying.contains(line))
                        .map(line -> line.toString().replaceFirst("(.{" + LINE_LENGTH + "}).+", "$1...") + "\n")
                        .collect(Collectors.joining())
                + findings;
    }

    private long breachNanos() {
        return trace.lines().stream()
                .filter(line -> line.text().contains(BREACH))
                .mapToLong(Trace.Line::nanos)
                .findFirst()
                .orElse(Long.MAX_VALUE);
    }

    private static Set<Integer> portsOf(List<Trace.Line> lines, String session) {
        Pattern connect = Pattern.compile("^(?:a client of )?session " + session + " .* connects from (\\d+)");
        return lines.stream()
                .flatMap(line -> connect.matcher(line.text()).results())
                .map(found -> Integer.parseInt(found.group(1)))
                .collect(Collectors.toSet());
    }

    private static <T> List<T> last(int count, List<T> all) {
        return all.subList(Math.max(0, all.size() - count), all.size());
    }
}
