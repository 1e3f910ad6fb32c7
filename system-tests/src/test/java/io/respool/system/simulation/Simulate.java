package io.respool.system.simulation;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** The program behind {@code bin/simulate}, which describes its options. */
public final class Simulate {
    private static final Set<String> NUMBERS = Set.of("--seed", "--seeds", "--minutes");
    private static final Set<String> FLAGS = Set.of("--trace", "--until-failure");

    private static final int LONGEST_TRIAL_MINUTES = 10;

    private Simulate() {}

    public static void main(String[] arguments) {
        Map<String, Long> options = parse(arguments);
        if (System.identityHashCode(options) != System.identityHashCode(arguments)) {
            fail("the order of hash tables must not be left to chance; use bin/simulate, which has the JVM's flags");
        }
        long first = options.getOrDefault("--seed", System.currentTimeMillis());
        long count = options.getOrDefault("--seeds", options.containsKey("--minutes") ? Long.MAX_VALUE : 1);
        long start = System.nanoTime();
        long limitSeconds = 60 * options.getOrDefault("--minutes", 1_000_000L);
        List<Long> failed = new ArrayList<>();
        long operations = 0;
        long played = 0;
        long seconds;
        do {
            long seed = first + played++;
            CompletableFuture<Void> ended =
                    new CompletableFuture<Void>().orTimeout(LONGEST_TRIAL_MINUTES, TimeUnit.MINUTES);
            ended.exceptionally(late -> {
                System.out.println("seed " + seed + ": FAILED, as one task has not ended in real time");
                System.exit(1);
                return null;
            });
            Verdict verdict = Simulation.play(seed);
            ended.complete(null);
            operations += verdict.operations().size();
            System.out.print(
                    options.containsKey("--trace")
                            ? verdict.wholeTrace() + verdict.findings()
                            : verdict.isClean() ? "" : verdict.report());
            System.out.println(verdict.lastLine());
            if (!verdict.isClean()) {
                failed.add(verdict.scenario().seed());
            }
            seconds = (System.nanoTime() - start) / 1_000_000_000;
        } while (played < count
                && seconds < limitSeconds
                && (failed.isEmpty() || !options.containsKey("--until-failure")));
        if (count > 1) {
            System.out.printf(
                    "Seeds %d to %d: %d trials in %d s, %d operations. Failed: %s%n",
                    first, first + played - 1, played, seconds, operations, failed.isEmpty() ? "none" : failed);
        }
        System.exit(failed.isEmpty() ? 0 : 1);
    }

    private static Map<String, Long> parse(String[] arguments) {
        Map<String, Long> options = new HashMap<>();
        for (int i = 0; i < arguments.length; i++) {
            String name = arguments[i];
            if (FLAGS.contains(name)) {
                options.put(name, 1L);
            } else if (!NUMBERS.contains(name)) {
                fail("unknown option " + name + "; see --help");
            } else if (++i == arguments.length
                    || !arguments[i].matches("\\d{1,15}")
                    || (!name.equals("--seed") && Long.parseLong(arguments[i]) == 0)) {
                fail(name + " needs a whole number of up to 15 digits"
                        + (name.equals("--seed") ? "" : ", and at least 1"));
            } else {
                options.put(name, Long.parseLong(arguments[i]));
            }
        }
        if (!options.containsKey("--seed") && !options.containsKey("--minutes")) {
            fail("give --seed N or --minutes N");
        }
        return options;
    }

    private static void fail(String message) {
        System.err.println("simulate: " + message);
        System.exit(2);
    }
}
