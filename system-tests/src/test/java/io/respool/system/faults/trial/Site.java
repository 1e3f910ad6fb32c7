package io.respool.system.faults.trial;

import io.respool.system.faults.history.Servers;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisSentinels;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Durable Redis nodes, and the faulty links that lead to them.
 *
 * @param bystanders connections per link that are not the proxy's
 * @param owner the node that serves a key
 */
public record Site(
        String url,
        List<FaultyLink> links,
        int databases,
        int bystanders,
        Function<String, RedisServer> owner,
        RedisCluster cluster,
        Runnable closer)
        implements Servers, AutoCloseable {

    public enum Topology {
        STANDALONE,
        SENTINEL,
        CLUSTER
    }

    /** Redis writes to the file before it replies, so a killed process loses nothing even with no fsync. */
    private static final String OPTIONS = "--appendonly yes --appendfsync no --user " + LIMITED_RULES;

    public static Site standalone() {
        RedisServer redis = RedisServer.startLocal(withPassword());
        FaultyLink link = FaultyLink.to(redis.port());
        return new Site(signed(link.url()), List.of(link), 3, 0, key -> redis, null, () -> {
            link.close();
            redis.close();
        });
    }

    /** One server with those further arguments, and no link. */
    static Site single(Topology topology, List<String> more) {
        String[] arguments =
                Stream.concat(Stream.of(withPassword()), more.stream()).toArray(String[]::new);
        if (topology == Topology.CLUSTER) {
            RedisCluster cluster = RedisCluster.start(1, 0, arguments);
            RedisServer node = cluster.nodes().get(0);
            return new Site(signed(cluster.url()), List.of(), 1, 0, key -> node, cluster, cluster::close);
        }
        RedisServer redis = RedisServer.startLocal(arguments);
        if (topology == Topology.STANDALONE) {
            return new Site(signed(redis.url()), List.of(), 3, 0, key -> redis, null, redis::close);
        }
        RedisServer sentinel = RedisServer.startSentinel(
                "sentinel monitor main 127.0.0.1 %d 1\nsentinel auth-pass main %s\n".formatted(redis.port(), PASSWORD));
        return new Site(
                signed("redis+sentinel://" + sentinel.address() + "/main"), List.of(), 3, 0, key -> redis, null, () -> {
                    sentinel.close();
                    redis.close();
                });
    }

    static Site sentinel() {
        RedisSentinels group = RedisSentinels.startBehindLink(PASSWORD, OPTIONS.split(" ", -1));
        return new Site(group.url(), List.of(group.link()), 3, 2, key -> group.primary(), null, group::close);
    }

    static Site threePrimaries() {
        RedisCluster cluster = RedisCluster.startBehindLinks(3, withPassword());
        List<FaultyLink> links = cluster.nodes().stream().map(cluster::link).toList();
        return new Site(signed(cluster.url()), links, 1, 0, cluster::owner, cluster, cluster::close);
    }

    private static String[] withPassword() {
        return Stream.concat(Stream.of("--requirepass", PASSWORD), Stream.of(OPTIONS.split(" ", -1)))
                .toArray(String[]::new);
    }

    private static String signed(String url) {
        return url.replace("://", "://:" + PASSWORD + "@");
    }

    /** The server of a site that has only one. */
    public RedisServer redis() {
        return owner.apply("");
    }

    @Override
    public boolean isCluster() {
        return cluster != null;
    }

    @Override
    public RespClient connectTo(String key) {
        return owner.apply(key).connect();
    }

    @Override
    public RespClient adminOf(String key) {
        return owner.apply(key).admin();
    }

    @Override
    public String addressOf(String key) {
        return owner.apply(key).address();
    }

    /** Kills the key's node and starts it again from its append-only file. */
    void restartOwnerOf(String key) {
        owner.apply(key).restart();
        awaitService();
    }

    /** Waits until nodes that have restarted serve their keys. */
    void awaitService() {
        if (isCluster()) {
            cluster.awaitAgreement();
        }
    }

    /** Moves the key's slot to another node of the cluster. */
    void move(String key, Random random) {
        cluster.awaitAgreement();
        RedisServer from = owner.apply(key);
        List<RedisServer> others =
                cluster.nodes().stream().filter(node -> node != from).toList();
        cluster.moveSlot(cluster.slot(key), others.get(random.nextInt(others.size())));
    }

    @Override
    public void close() {
        closer.run();
    }
}
