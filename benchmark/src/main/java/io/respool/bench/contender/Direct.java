package io.respool.bench.contender;

import java.util.List;
import java.util.Optional;

/** No proxy. */
public record Direct() implements Target {
    @Override
    public String name() {
        return "direct";
    }

    @Override
    public Role role() {
        return Role.DIRECT;
    }

    @Override
    public Optional<String> obstacle(Setup setup) {
        return setup.topology() == Topology.CLUSTER
                ? Optional.of("needs clients that know of Cluster")
                : Optional.empty();
    }

    @Override
    public List<String> command(Site site) {
        return List.of();
    }
}
