package io.respool.bench.contender;

import io.respool.bench.generator.Endpoint;
import java.util.List;
import java.util.Optional;

/** twemproxy, which Debian calls nutcracker. It has one thread, and one connection to Redis suits it best. */
public record Twemproxy() implements Target {
    private static final String CONFIG = """
            redis:
              listen: %s
              redis: true
              backlog: 4096
              preconnect: true
              server_connections: 1
              servers:
                - %s:1
            """;

    @Override
    public String name() {
        return "twemproxy";
    }

    @Override
    public Role role() {
        return Role.PEER;
    }

    @Override
    public Optional<String> obstacle(Setup setup) {
        return switch (setup.topology()) {
            case TLS -> Optional.of("has no TLS");
            case CLUSTER -> Optional.of("does not route by slot");
            case PLAIN, DISTANT, UNIX -> Optional.empty();
        };
    }

    @Override
    public List<String> command(Site site) {
        String config = CONFIG.formatted(site.listen().address(""), site.redis().address(""));
        // Every request in flight holds a whole buffer, so small values are served best by small ones.
        int buffer = site.setup().largeValues() ? 64 * 1024 : 512;
        return List.of(
                "nutcracker",
                "--conf-file=" + site.write("nutcracker.yml", config),
                "--mbuf-size=" + buffer,
                "--stats-addr=" + Endpoint.HOST,
                "--stats-port=" + site.adminPort());
    }
}
