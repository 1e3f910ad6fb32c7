package io.respool.bench.contender;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** Predixy, with its latency monitors and sampled logs off. */
public record Predixy(Path binary) implements Target {
    private static final String CONFIG = """
            Bind %s
            WorkerThreads %d
            BufSize %d
            ClientTimeout 0
            LogVerbSample 0
            LogDebugSample 0
            LogInfoSample 0
            LogNoticeSample 0
            """;
    private static final String STANDALONE = """
            StandaloneServerPool {
                Databases 16
                RefreshMethod fixed
                Group redis {
                    + %s
                }
            }
            """;
    private static final String CLUSTER = """
            ClusterServerPool {
                Servers {
                    + %s
                }
            }
            """;

    @Override
    public String name() {
        return "predixy";
    }

    @Override
    public Role role() {
        return Role.PEER;
    }

    @Override
    public Optional<String> obstacle(Setup setup) {
        return setup.topology() == Topology.TLS ? Optional.of("has no TLS") : Optional.empty();
    }

    @Override
    public List<String> command(Site site) {
        Setup setup = site.setup();
        int buffer = setup.largeValues() ? 64 * 1024 : 4096;
        String redis = site.redis().address("");
        String config = CONFIG.formatted(site.listen().address(""), setup.workers(), buffer)
                + (setup.topology() == Topology.CLUSTER ? CLUSTER.formatted(redis) : STANDALONE.formatted(redis));
        return List.of(binary.toString(), site.write("predixy.conf", config));
    }
}
