package io.respool.testkit;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A real, empty Redis on a free loopback port, which saves nothing unless asked and allows DEBUG. The plain port is
 * always open, so add TLS with {@code --tls-port}. The environment variable REDIS_SERVER names the binary to run.
 */
public final class RedisServer implements AutoCloseable {
    private final boolean inContainer;
    private final int port = freePort();
    private final Path directory = Io.get(() -> Files.createTempDirectory("redis"));
    private final List<String> arguments = new ArrayList<>();
    private Launch launch;
    private @Nullable RespClient admin;
    private Map<String, String> serverInfo = Map.of();

    private RedisServer(boolean inContainer, @Nullable String sentinelConfig, String... extra) {
        this.inContainer = inContainer;
        if (sentinelConfig != null) {
            Path file = directory.resolve("sentinel.conf");
            Io.run(() -> Files.writeString(file, sentinelConfig));
            arguments.addAll(List.of(file.toString(), "--sentinel"));
        } else {
            arguments.addAll(List.of("--save", "", "--repl-diskless-sync-delay", "0"));
            if (inContainer || !LocalLaunch.isVersion6()) {
                arguments.addAll(List.of("--enable-debug-command", "yes"));
            }
        }
        arguments.addAll(List.of("--port", "" + port, "--bind", inContainer ? "0.0.0.0" : "127.0.0.1"));
        arguments.addAll(List.of(extra));
        launch = launch();
    }

    /** Starts a server in a container where a Docker engine answers and REDIS_SERVER is unset, else as a process. */
    public static RedisServer start(String... arguments) {
        boolean named =
                !System.getenv().getOrDefault(LocalLaunch.BINARY_VARIABLE, "").isEmpty();
        return new RedisServer(!named && ContainerLaunch.isAvailable(), null, arguments).awaitAnswer();
    }

    /** Starts a process, as signals, files, Unix sockets, TLS, replication and cluster mode need. */
    public static RedisServer startLocal(String... arguments) {
        return new RedisServer(false, null, arguments).awaitAnswer();
    }

    /** Starts a sentinel process on a configuration file with that text. */
    public static RedisServer startSentinel(String config, String... arguments) {
        return new RedisServer(false, config, arguments).awaitAnswer();
    }

    /** The path of the server that local ones run. */
    public static String binary() {
        return LocalLaunch.binary();
    }

    /**
     * A loopback port that no other test holds, in any JVM. It lies below the ephemeral range, so that no outgoing
     * connection takes it during a restart, and so does the cluster bus port 10,000 above it, which is free too.
     */
    public static int freePort() {
        return Ports.claim();
    }

    private Launch launch() {
        return inContainer ? new ContainerLaunch(port, arguments) : new LocalLaunch(directory, arguments);
    }

    private RedisServer awaitAnswer() {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
        while (launch.isAlive() && System.nanoTime() < deadline) {
            if (launch.log().matches("(?is).*(ready to accept|Sentinel ID is).*")
                    && !admin().call("PING").text().startsWith("LOADING")) {
                serverInfo = admin().info("server");
                return this;
            }
            Io.run(() -> Thread.sleep(5));
        }
        String log = launch.log();
        close();
        throw new IllegalStateException("the server did not start:\n" + log);
    }

    public int port() {
        return port;
    }

    /** As {@code host:port}. */
    public String address() {
        return "127.0.0.1:" + port;
    }

    public String url() {
        return "redis://" + address();
    }

    public String url(String user, String password) {
        return "redis://" + user + ":" + password + "@" + address();
    }

    /** A process's working directory, where relative paths among its arguments lead. Deleted on close. */
    public Path directory() {
        return directory;
    }

    public String log() {
        return launch.log();
    }

    /** A new connection, which has sent nothing. The caller closes it. */
    public RespClient connect() {
        return RespClient.connect(port);
    }

    /**
     * The fixture's own connection, for one thread at a time, logged in if {@code --requirepass} was an argument. It
     * counts as one client. A restart replaces it.
     */
    public RespClient admin() {
        if (admin == null) {
            admin = connect();
            int option = arguments.lastIndexOf("--requirepass");
            if (option >= 0) {
                admin.ok("AUTH", arguments.get(option + 1));
            }
        }
        return admin;
    }

    /** Drops the admin connection, for when Redis has closed it. The next use opens another. */
    public void closeAdmin() {
        if (admin != null) {
            admin.close();
            admin = null;
        }
    }

    /** A numeric field of INFO, such as rejected_connections. */
    public long stat(String field) {
        return Long.parseLong(Objects.requireNonNull(admin().info("default").get(field), field));
    }

    /** How often the server has run a command, named as in INFO commandstats. */
    public long calls(String command) {
        String stats = admin().info("commandstats").getOrDefault("cmdstat_" + command, "calls=0,");
        return Long.parseLong(stats.substring("calls=".length(), stats.indexOf(',')));
    }

    /** Sets maxclients so that exactly that many connections fit beside those open now. A restart undoes it. */
    public void leaveRoomFor(int connections) {
        admin().ok(
                        "CONFIG",
                        "SET",
                        "maxclients",
                        stat("connected_clients") + stat("cluster_connections") + connections);
    }

    /** The Redis version. Valkey gives the one that it is compatible with. */
    public String version() {
        return Objects.requireNonNull(serverInfo.get("redis_version"));
    }

    public boolean isAtLeast(int major, int minor) {
        return number(version()) >= (major * 100 + minor) * 100;
    }

    /** Valkey's own version as a number, such as 80101; 0 for Redis. */
    public int valkeyVersion() {
        return number(serverInfo.getOrDefault("valkey_version", "0.0.0"));
    }

    private static int number(String version) {
        return Arrays.stream(version.split("\\.", -1))
                .mapToInt(Integer::parseInt)
                .reduce(0, (number, part) -> number * 100 + Math.min(part, 99));
    }

    public boolean isValkey() {
        return serverInfo.containsKey("valkey_version");
    }

    public long pid() {
        return local().pid();
    }

    public boolean isAlive() {
        return launch.isAlive();
    }

    /** Sends SIGSTOP: connections stay open, and nothing is answered. */
    public void freeze() {
        local().signal("STOP");
    }

    /** Sends SIGCONT. */
    public void thaw() {
        local().signal("CONT");
    }

    private LocalLaunch local() {
        if (launch instanceof LocalLaunch process) {
            return process;
        }
        throw new IllegalStateException("this needs a process; use RedisServer.startLocal");
    }

    /** Sends SIGKILL and waits for the server to end. */
    public void kill() {
        closeAdmin();
        launch.kill();
    }

    /** Kills the server if it runs, and starts it on the same port. A process finds what it saved before. */
    public void restart() {
        kill();
        launch = launch();
        awaitAnswer();
    }

    @Override
    public void close() {
        kill();
        if (Files.exists(directory)) {
            Io.run(() -> {
                try (Stream<Path> files = Files.walk(directory)) {
                    files.sorted(Comparator.reverseOrder()).forEach(file -> Io.run(() -> Files.deleteIfExists(file)));
                }
            });
        }
    }
}
