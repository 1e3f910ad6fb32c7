package io.respool.bench;

import io.respool.bench.contender.Child;
import io.respool.bench.contender.Direct;
import io.respool.bench.contender.HaProxy;
import io.respool.bench.contender.Machine;
import io.respool.bench.contender.Predixy;
import io.respool.bench.contender.Respool;
import io.respool.bench.contender.Target;
import io.respool.bench.contender.Twemproxy;
import io.respool.bench.load.Load;
import io.respool.bench.load.Loads;
import io.respool.bench.measure.Profile;
import io.respool.bench.report.Chart;
import io.respool.bench.report.Result;
import io.respool.bench.report.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The command line. bin/bench runs it, with bench.root set and a temporary folder that it removes afterwards. */
@Command(
        name = "bin/bench",
        sortOptions = false,
        showDefaultValues = true,
        description = "Measures respool beside direct Redis and other proxies. Exits 1 if respool fails a load.")
public final class Bench implements Callable<Integer> {
    @Parameters(paramLabel = "LOAD", description = "Loads or groups of loads to run, or all.", defaultValue = "core")
    private List<String> chosenLoads = new ArrayList<>();

    @Option(names = "--list", description = "List the groups and loads.")
    private boolean list;

    @Option(
            names = "--targets",
            split = ",",
            paramLabel = "NAME",
            showDefaultValue = CommandLine.Help.Visibility.NEVER,
            description = "Only these of direct, haproxy, twemproxy, predixy, respool, variant and baseline.")
    private List<String> chosenTargets = new ArrayList<>();

    @Option(names = "--predixy", paramLabel = "PATH", description = "A Predixy binary, to run as a peer.")
    private @Nullable Path predixy;

    @Option(names = "--rounds", paramLabel = "N", description = "Rounds to take the median of.")
    private int rounds = 3;

    @Option(names = "--seconds", paramLabel = "S", description = "Time measured for each target in each round.")
    private double seconds = 1;

    @Option(names = "--warm-up", paramLabel = "S", description = "Time for which all targets are warmed up together.")
    private double warmUp = 10;

    @Option(names = "--flags", paramLabel = "FLAGS", description = "Flags for respool, as in --flags='--budget 4'.")
    private @Nullable String flags;

    @Option(
            names = "--variant",
            paramLabel = "FLAGS",
            description = "Also run a second respool, with these flags instead.")
    private @Nullable String variant;

    @Option(
            names = "--baseline",
            paramLabel = "PATH",
            description = "Also run this other build's bin/respool, to compare before and after a change.")
    private @Nullable Path baseline;

    @Option(
            names = "--profile",
            paramLabel = "cpu|alloc",
            description = "Profile respool while it is measured, which slows it.")
    private Profile.@Nullable Event profile;

    @Option(names = "--out", paramLabel = "DIR", description = "Where results.md, ratios.svg and profiles go.")
    private Path out = Path.of(System.getProperty("bench.root"), "benchmark/target/results");

    @SuppressWarnings("UnusedVariable")
    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    private boolean help;

    public static void main(String[] arguments) {
        Runtime.getRuntime()
                .addShutdownHook(new Thread(
                        () -> ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly)));
        CommandLine commandLine = new CommandLine(new Bench())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setAllowOptionsAsOptionParameters(true)
                .setExecutionExceptionHandler((e, command, parsed) -> {
                    if (!(e instanceof IllegalArgumentException)) {
                        throw e;
                    }
                    System.err.println("bench: " + e.getMessage());
                    return CommandLine.ExitCode.USAGE;
                });
        System.exit(commandLine.execute(arguments));
    }

    @Override
    public Integer call() throws IOException {
        if (list) {
            Loads.all()
                    .forEach(load ->
                            System.out.printf("%-8s %-16s %s%n", load.group(), load.name(), load.description()));
            return 0;
        }
        if (rounds < 1 || seconds <= 0 || warmUp <= 0) {
            throw new IllegalArgumentException("--rounds, --seconds and --warm-up must be above 0");
        }
        List<Load> loads =
                choose(Loads.all(), chosenLoads, load -> List.of("all", load.group(), load.name()), "see --list");
        List<Target> targets = targets();
        Path scratch = Path.of(System.getProperty("java.io.tmpdir"));
        Machine machine = Machine.detect();
        machine.confineSelf(scratch);
        Comparison comparison = new Comparison(machine, scratch, rounds, duration(warmUp), duration(seconds), profile);

        Files.createDirectories(out);
        StringBuilder report = new StringBuilder(heading(machine, scratch));
        System.out.print(report);
        List<Result> results = new ArrayList<>();
        for (Load load : loads) {
            Result result = comparison.run(load, targets);
            results.add(result);
            String tables = "\n" + Tables.of(result);
            System.out.print(tables);
            // Written after every load, so that a run that is cut short leaves what it had.
            Files.writeString(out.resolve("results.md"), report.append(tables));
            Files.writeString(out.resolve("ratios.svg"), Chart.of(results));
            for (Result.Row row : result.rows()) {
                Profile stacks = row.profile();
                if (stacks != null) {
                    Files.write(
                            out.resolve(load.name() + "." + row.target().name() + ".collapsed"), stacks.collapsed());
                }
            }
        }
        System.err.println("\nThe tables and the chart are in " + out);
        return results.stream().anyMatch(Result::failed) ? 1 : 0;
    }

    private List<Target> targets() {
        Path launcher = Path.of(System.getProperty("bench.root"), "bin/respool");
        List<Target> all = new ArrayList<>(List.of(new Direct(), new HaProxy(), new Twemproxy()));
        if (predixy != null) {
            if (!Files.isExecutable(predixy) || Files.isDirectory(predixy)) {
                throw new IllegalArgumentException("--predixy: " + predixy + " is not a program");
            }
            all.add(new Predixy(predixy.toAbsolutePath()));
        }
        all.add(new Respool("respool", launcher, words(flags)));
        if (variant != null) {
            all.add(new Respool("variant", launcher, words(variant)));
        }
        if (baseline != null) {
            all.add(new Respool("baseline", baseline.toAbsolutePath(), List.of()));
        }
        return chosenTargets.isEmpty()
                ? all
                : choose(
                        all,
                        chosenTargets,
                        target -> List.of(target.name()),
                        "see --help; predixy, variant and baseline need their options");
    }

    private String heading(Machine machine, Path scratch) {
        String redis =
                Child.output(List.of("redis-benchmark", "--version"), scratch).get(0);
        return """
                Linux on %s, JDK %s, %s. Cores for the proxy: %s. For Redis and the load: %s.
                Medians of %s rounds of %s s, after %s s of warm-up. CPU is per request.
                Each ratio says how many times better respool is, so one under 1x is a loss.
                """.formatted(
                                System.getProperty("os.arch"),
                                System.getProperty("java.version"),
                                redis,
                                machine.proxyCores(),
                                machine.loadCores(),
                                rounds,
                                seconds,
                                warmUp)
                + (flags == null ? "" : "respool runs with `" + flags + "`.\n")
                + (variant == null ? "" : "The variant runs with `" + variant + "`.\n");
    }

    private static <T> List<T> choose(List<T> all, List<String> wanted, Function<T, List<String>> names, String hint) {
        for (String name : wanted) {
            if (all.stream().noneMatch(item -> names.apply(item).contains(name))) {
                throw new IllegalArgumentException("unknown name '" + name + "'; " + hint);
            }
        }
        return all.stream()
                .filter(item -> names.apply(item).stream().anyMatch(wanted::contains))
                .toList();
    }

    private static List<String> words(@Nullable String text) {
        return Stream.ofNullable(text)
                .flatMap(words -> Arrays.stream(words.split("\\s+", -1)))
                .filter(word -> !word.isEmpty())
                .toList();
    }

    private static Duration duration(double seconds) {
        return Duration.ofNanos((long) (seconds * 1e9));
    }
}
