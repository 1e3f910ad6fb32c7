package io.respool.bench.contender;

import io.respool.bench.measure.Procfs;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The cores that this process may use, split between the proxy and everything else. */
public record Machine(List<Integer> proxyCores, List<Integer> loadCores) {
    public static final String TOO_FEW_FILES = "two sockets a client would pass this machine's limit on open files";

    /** The proxy gets the last core, or the last two where that leaves the load as many. */
    public static Machine detect() {
        List<Integer> cores = Arrays.stream(
                        Procfs.field("self/status", "Cpus_allowed_list:").split(",", -1))
                .map(range -> range.split("-", -1))
                .flatMap(ends -> IntStream.rangeClosed(
                                Integer.parseInt(ends[0]), Integer.parseInt(ends[ends.length - 1]))
                        .boxed())
                .toList();
        if (cores.size() < 2) {
            throw new IllegalArgumentException("the benchmark needs two cores: one for the proxy, one for the rest");
        }
        int split = cores.size() - (cores.size() < 4 ? 1 : 2);
        return new Machine(cores.subList(split, cores.size()), cores.subList(0, split));
    }

    /** The most clients that a proxy can serve if it opens a connection to Redis for each. */
    static long mostPairedClients() {
        return Procfs.number("self/limits", "Max open files") / 2 - 100;
    }

    public static boolean allowsTwoSocketsEach(Setup setup) {
        return !setup.crowded() || mostPairedClients() >= Setup.CROWD;
    }

    /** Moves this JVM, and so every Redis and load that it starts, off the proxy's cores. */
    public void confineSelf(Path scratch) {
        String pid = Long.toString(ProcessHandle.current().pid());
        Child.output(List.of("taskset", "--all-tasks", "--cpu-list", "--pid", join(loadCores), pid), scratch);
    }

    /** A command that runs on the proxy's cores, one for each worker as far as they go. */
    public List<String> pinned(int workers, List<String> command) {
        String cores = join(proxyCores.subList(0, Math.min(workers, proxyCores.size())));
        List<String> pinned = new ArrayList<>(List.of("taskset", "--cpu-list", cores));
        pinned.addAll(command);
        return pinned;
    }

    private static String join(List<Integer> cores) {
        return cores.stream().map(String::valueOf).collect(Collectors.joining(","));
    }
}
