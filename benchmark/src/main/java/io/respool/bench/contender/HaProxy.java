package io.respool.bench.contender;

import io.respool.testkit.Certificates;
import io.respool.testkit.Io;
import java.nio.file.Files;
import java.util.List;
import java.util.Optional;

/** HAProxy in TCP mode, which copies bytes and opens a connection to Redis for each client. */
public record HaProxy() implements Target {
    private static final String CONFIG = """
            global
              nbthread %d
              maxconn %d
              tune.bufsize %d
            listen redis
              mode tcp
              timeout connect 10s
              timeout client 1h
              timeout server 1h
              bind %s
              server redis %s
            """;

    @Override
    public String name() {
        return "haproxy";
    }

    @Override
    public Role role() {
        return Role.PEER;
    }

    @Override
    public Optional<String> obstacle(Setup setup) {
        if (!Machine.allowsTwoSocketsEach(setup)) {
            return Optional.of(Machine.TOO_FEW_FILES);
        }
        return setup.topology() == Topology.CLUSTER ? Optional.of("does not route by slot") : Optional.empty();
    }

    @Override
    public List<String> command(Site site) {
        String bind = site.listen().address("unix@");
        String server = site.redis().address("unix@");
        Certificates.Identity identity = site.identity();
        if (identity != null) {
            String pem = Io.get(() -> Files.readString(identity.cert()) + "\n" + Files.readString(identity.key()));
            bind += " ssl crt " + site.write("haproxy.pem", pem);
            server += " ssl verify required ca-file " + site.redis().authority();
        }
        int buffer = site.setup().largeValues() ? 256 * 1024 : 16 * 1024;
        // HAProxy does not start with more than its open files allow.
        long mostClients = Math.min(2L * Setup.CROWD, Machine.mostPairedClients());
        String config = CONFIG.formatted(site.setup().workers(), mostClients, buffer, bind, server);
        return List.of("haproxy", "-db", "-f", site.write("haproxy.cfg", config));
    }
}
