package io.respool.server.cli;

import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.server.settings.Assignment;
import io.respool.server.settings.Sources;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.List;

/** The proxy before a private Redis that keeps nothing. */
final class Demo {
    private Demo() {}

    static void run(List<Assignment> flags) {
        if (flags.stream().anyMatch(flag -> flag.name().equals(Settings.UPSTREAM.name()))) {
            throw new ConfigException("demo starts a Redis of its own; to use --upstream, leave out demo");
        }
        try {
            int port = freePort();
            String url = "redis://127.0.0.1:" + port;
            Sources sources = Sources.of(System.getenv(), flags)
                    .with(List.of(new Assignment(Settings.UPSTREAM.name(), url, "demo")));
            if (!sources.load().settings().pools().values().stream()
                    .allMatch(pool -> pool.get(Settings.UPSTREAM).toString().equals(url))) {
                throw new ConfigException("demo starts a Redis of its own; to use the pools' servers, leave out demo");
            }
            try (PrivateRedis redis = new PrivateRedis(port);
                    Service service = Service.start(sources)) {
                // There is nothing to drain for: Ctrl-C reaches Redis too.
                Signals.on("INT", service.proxy()::close);
                if (service.proxy().awaitReady(Duration.ofSeconds(20))) {
                    System.out.print(banner(service, port));
                } else if (!service.proxy().stopped().isDone()) {
                    throw new ConfigException("demo: the private Redis does not answer");
                }
                service.awaitStop();
            }
        } catch (IOException e) {
            throw new ConfigException("demo: cannot start Redis: " + e.getMessage(), e);
        }
    }

    private static String banner(Service service, int redisPort) {
        Address proxy = service.proxy().addresses().get(0);
        Address admin = service.adminAddress();
        return """

                  respool    %s
                  Redis      127.0.0.1:%d (private; its data ends with the demo)
                  Dashboard  %s

                Try 1,000 clients on a budget of %d connections, and stop with Ctrl-C:

                  %s %s -c 1000 -n 500000 -t set,get -r 10000 -q

                """.formatted(
                        proxy,
                        redisPort,
                        admin.isUnix() ? admin : "http://" + admin + "/",
                        service.proxy().settings().get(Settings.BUDGET),
                        System.getProperty("respool.demo.benchmark", "redis-benchmark"),
                        proxy.isUnix() ? "-s " + proxy.host() : "-h " + proxy.host() + " -p " + proxy.port());
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
