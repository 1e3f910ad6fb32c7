package io.respool.testkit;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A real primary, its replicas and the sentinels that watch them, as local processes. For one thread at a time. */
public final class RedisSentinels implements AutoCloseable {
    /** The name that the sentinels know the primary by. */
    public static final String NAME = "main";

    private final List<RedisServer> servers = new ArrayList<>();
    private final List<RedisServer> sentinels = new ArrayList<>();
    private final List<RedisServer> killed = new ArrayList<>();
    private final String password;
    private @Nullable FaultyLink link;

    private RedisSentinels(String password) {
        this.password = password;
    }

    /** Starts one primary, that many replicas and that many sentinels, none with a password. */
    public static RedisSentinels start(int replicas, int sentinels) {
        return start(replicas, sentinels, "", "");
    }

    /** As above, with a password for the servers and another for the sentinels; an empty one is none. */
    public static RedisSentinels start(int replicas, int sentinels, String password, String sentinelPassword) {
        RedisSentinels group = new RedisSentinels(password);
        return group.form(() -> {
            RedisServer primary = group.addServer();
            for (int i = 0; i < replicas; i++) {
                group.addServer("--replicaof", "127.0.0.1", "" + primary.port());
            }
            group.servers.stream().skip(1).forEach(Poll::untilInSync);
            group.watch(primary.port(), sentinels, sentinelPassword);
        });
    }

    /**
     * Starts a lone primary with that password and those arguments, and a sentinel that knows it only by the port of a {@link #link}.
     * The sentinel's own two connections go through the link too.
     */
    public static RedisSentinels startBehindLink(String password, String... arguments) {
        RedisSentinels group = new RedisSentinels(password);
        return group.form(() -> {
            FaultyLink link = FaultyLink.to(group.addServer(arguments).port());
            group.link = link;
            group.watch(link.port(), 1, "");
        });
    }

    private RedisSentinels form(Runnable steps) {
        try {
            steps.run();
            return this;
        } catch (RuntimeException | AssertionError e) {
            close();
            throw e;
        }
    }

    private RedisServer addServer(String... arguments) {
        Stream<String> login =
                password.isEmpty() ? Stream.of() : Stream.of("--requirepass", password, "--masterauth", password);
        RedisServer server = RedisServer.startLocal(
                Stream.concat(login, Stream.of(arguments)).toArray(String[]::new));
        servers.add(server);
        return server;
    }

    private void watch(int primaryPort, int count, String sentinelPassword) {
        String config = "sentinel monitor %s 127.0.0.1 %d %d\n".formatted(NAME, primaryPort, count / 2 + 1)
                + "sentinel down-after-milliseconds %s 1000\n".formatted(NAME)
                + "sentinel failover-timeout %s 3000\n".formatted(NAME)
                + (password.isEmpty() ? "" : "sentinel auth-pass %s %s\n".formatted(NAME, password));
        String[] login = sentinelPassword.isEmpty() ? new String[0] : new String[] {"--requirepass", sentinelPassword};
        for (int i = 0; i < count; i++) {
            sentinels.add(RedisServer.startSentinel(config, login));
        }
        Poll.until(
                "the sentinels know each other and the replicas",
                () -> sentinels.stream()
                        .allMatch(sentinel -> healthy(sentinel, "SENTINELS") == count - 1
                                && healthy(sentinel, "REPLICAS") == servers.size() - 1));
    }

    private static long healthy(RedisServer sentinel, String kind) {
        return sentinel.admin().ok("SENTINEL", kind, NAME).items().stream()
                .filter(peer -> field(peer, "flags").matches("slave|sentinel")
                        && !field(peer, "runid").isEmpty())
                .count();
    }

    private static String field(Reply peer, String name) {
        return Objects.requireNonNull(peer.map().get(name), name).text();
    }

    /** A URL with every sentinel, and the servers' password if they have one. */
    public String url() {
        String start = "redis+sentinel://" + (password.isEmpty() ? "" : ":" + password + "@");
        return sentinels.stream().map(RedisServer::address).collect(Collectors.joining(",", start, "/" + NAME));
    }

    public List<RedisServer> sentinels() {
        return List.copyOf(sentinels);
    }

    /** The link of {@link #startBehindLink}. */
    public FaultyLink link() {
        return Objects.requireNonNull(link, "the primary was not started behind a link");
    }

    /** The server that the first running sentinel calls the primary. */
    public RedisServer primary() {
        if (link != null) {
            return servers.get(0);
        }
        String port = sentinel()
                .admin()
                .ok("SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)
                .get(1)
                .text();
        return servers.stream()
                .filter(server -> server.port() == Integer.parseInt(port))
                .findFirst()
                .orElseThrow();
    }

    /** The running servers but the primary. */
    public List<RedisServer> replicas() {
        RedisServer primary = primary();
        return servers.stream()
                .filter(server -> server != primary && !killed.contains(server))
                .toList();
    }

    /** Forces a failover while the primary runs, and returns the new primary. */
    public RedisServer failOver() {
        RedisServer old = primary();
        Poll.until(
                "a sentinel starts a failover",
                () -> !sentinel().admin().call("SENTINEL", "FAILOVER", NAME).isError());
        return awaitSuccessorOf(old);
    }

    /**
     * Waits until a sentinel names another primary, and returns it. Sentinel closes the connections of a server that
     * it promotes, so its {@link RedisServer#admin} is a new one.
     */
    public RedisServer awaitSuccessorOf(RedisServer old) {
        Poll.until("the sentinels promote a replica", () -> primary() != old);
        servers.forEach(RedisServer::closeAdmin);
        return primary();
    }

    /** Kills a server or a sentinel. */
    public void kill(RedisServer process) {
        killed.add(process);
        process.kill();
    }

    private RedisServer sentinel() {
        return sentinels.stream()
                .filter(sentinel -> !killed.contains(sentinel))
                .findFirst()
                .orElseThrow();
    }

    @Override
    public void close() {
        sentinels.forEach(RedisServer::close);
        servers.forEach(RedisServer::close);
        if (link != null) {
            link.close();
        }
    }
}
