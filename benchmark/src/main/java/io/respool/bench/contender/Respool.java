package io.respool.bench.contender;

import io.respool.bench.generator.Endpoint;
import io.respool.testkit.Certificates;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** respool through its launcher, so with the JVM flags that ship. */
public record Respool(String name, Path launcher, List<String> flags) implements Target {
    @Override
    public Role role() {
        return Role.RESPOOL;
    }

    @Override
    public Optional<String> obstacle(Setup setup) {
        return Optional.empty();
    }

    @Override
    public List<String> command(Site site) {
        Setup setup = site.setup();
        String scheme = switch (setup.topology()) {
            case PLAIN, DISTANT -> "redis://";
            case TLS -> "rediss://";
            case UNIX -> "redis+unix://";
            case CLUSTER -> "redis+cluster://";
        };
        // The load's settings go in the environment, where the user's flags win over them.
        List<String> command = new ArrayList<>(List.of(
                "env",
                "RESPOOL_UPSTREAM=" + scheme + site.redis().address(""),
                setup.pools() == 1
                        ? "RESPOOL_LISTEN=" + site.listen().address("unix:")
                        : "RESPOOL_CONFIG=" + site.write("respool.yml", pools(site)),
                "RESPOOL_ADMIN=" + Endpoint.HOST + ":" + site.adminPort(),
                "RESPOOL_WORKERS=" + setup.workers()));
        setup.budget().ifPresent(budget -> command.add("RESPOOL_BUDGET=" + budget));
        if (!setup.cacheKeys().isEmpty()) {
            command.add("RESPOOL_CACHE_KEYS=" + setup.cacheKeys());
        }
        Certificates.Identity identity = site.identity();
        if (identity != null) {
            command.add("RESPOOL_TLS_CERT=" + identity.cert());
            command.add("RESPOOL_TLS_KEY=" + identity.key());
            command.add("RESPOOL_UPSTREAM_CA=" + site.redis().authority());
        }
        command.add(launcher.toString());
        command.addAll(flags);
        return command;
    }

    private static String pools(Site site) {
        return IntStream.range(0, site.setup().pools())
                .mapToObj(pool -> "  p%d: {listen: '%s'}\n"
                        .formatted(pool, pool == 0 ? site.listen().address("unix:") : Endpoint.HOST + ":0"))
                .collect(Collectors.joining("", "pools:\n", ""));
    }
}
