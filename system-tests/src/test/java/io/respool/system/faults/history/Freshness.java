package io.respool.system.faults.history;

import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Checks that no read is stale: each sees every write acknowledged before it was sent, and no key past its time. */
final class Freshness {
    static final int LEASE_MILLIS = 150;

    /** Redis and the clients read different clocks, each rounded to a millisecond. */
    private static final int CLOCK_SLACK_MILLIS = 5;

    private static final Pattern LAST_VALUE = Pattern.compile("(?:^:|\n)([\\d.]+)\r\n$");

    private Freshness() {}

    static void check(List<Operation> operations, Findings findings) {
        List<Operation> answered = operations.stream()
                .filter(operation -> operation.outcome() == Outcome.ANSWERED)
                .toList();
        answered.stream()
                .filter(operation -> operation.kind() == Kind.INCREMENT || operation.kind() == Kind.COUNTER_READ)
                .collect(Collectors.groupingBy(Operation::place))
                .values()
                .forEach(counter -> checkCounter(counter, findings));
        checkLeases(answered, findings);
    }

    /** A counter only grows, so no client may see less than any had been told by then. */
    private static void checkCounter(List<Operation> operations, Findings findings) {
        TreeMap<Long, Long> highestBy = new TreeMap<>(Map.of(Long.MIN_VALUE, 0L));
        operations.stream()
                .sorted(Comparator.comparingLong(operation -> operation.span().to()))
                .forEach(operation -> highestBy.put(
                        operation.span().to(), Math.max(highestBy.lastEntry().getValue(), count(operation))));
        for (Operation operation : operations) {
            long known = highestBy.lowerEntry(operation.span().from()).getValue();
            if (count(operation) < known) {
                findings.report(Promise.UNCHANGED_CLIENTS, "is stale: the counter had reached " + known, operation);
            }
        }
    }

    private static void checkLeases(List<Operation> operations, Findings findings) {
        Map<String, Long> granted = operations.stream()
                .filter(operation -> operation.kind() == Kind.LEASE)
                .collect(Collectors.toMap(
                        lease -> lease.tokens().get(0), lease -> lease.span().to()));
        for (Operation read : operations) {
            Long since = read.kind() == Kind.LEASE_READ ? granted.get(value(read)) : null;
            if (since != null && read.span().from() > since + LEASE_MILLIS + CLOCK_SLACK_MILLIS) {
                findings.report(Promise.UNCHANGED_CLIENTS, "is stale: expired by " + (since + LEASE_MILLIS), read);
            }
        }
    }

    private static long count(Operation operation) {
        return value(operation).matches("\\d+") ? Long.parseLong(value(operation)) : 0;
    }

    /** The last value of the reply, which is the key's for GET, MGET and HGETALL alike. Empty for a missing key. */
    private static String value(Operation operation) {
        Matcher matcher = LAST_VALUE.matcher(operation.reply());
        return matcher.find() ? matcher.group(1) : "";
    }
}
