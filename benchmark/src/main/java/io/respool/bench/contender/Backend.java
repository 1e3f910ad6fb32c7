package io.respool.bench.contender;

import io.respool.bench.generator.Endpoint;
import io.respool.testkit.Certificates;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The Redis behind one target, which shares it with no other.
 *
 * @param endpoint where the target reaches it
 * @param identity with TLS, the certificate that Redis and the proxy both present
 */
record Backend(List<RedisServer> nodes, Endpoint endpoint, Certificates.@Nullable Identity identity, Runnable stop) {
    private static final Duration ONE_WAY = Duration.ofMillis(125);

    static Backend start(Topology topology, Path folder) {
        return switch (topology) {
            case PLAIN -> {
                RedisServer redis = redis(List.of());
                yield new Backend(List.of(redis), Endpoint.tcp(redis.port()), null, redis::close);
            }
            case DISTANT -> {
                RedisServer redis = redis(List.of());
                FaultyLink link = FaultyLink.to(redis.port()).delay(ONE_WAY);
                yield new Backend(List.of(redis), Endpoint.tcp(link.port()), null, () -> {
                    link.close();
                    redis.close();
                });
            }
            case TLS -> {
                Certificates certificates = new Certificates(folder);
                Certificates.Identity identity = certificates.server();
                int port = RedisServer.freePort();
                RedisServer redis = redis(certificates.redisArguments(port, identity, false));
                yield new Backend(List.of(redis), new Endpoint(port, null, certificates.ca()), identity, redis::close);
            }
            case UNIX -> {
                Path socket = folder.resolve("redis.sock");
                RedisServer redis = redis(List.of("--unixsocket", socket.toString()));
                yield new Backend(List.of(redis), new Endpoint(0, socket, null), null, redis::close);
            }
            case CLUSTER -> {
                RedisCluster cluster = RedisCluster.start(3, 0);
                yield new Backend(
                        cluster.nodes(), Endpoint.tcp(cluster.nodes().get(0).port()), null, cluster::close);
            }
        };
    }

    private static RedisServer redis(List<String> extra) {
        List<String> arguments = new ArrayList<>(List.of("--maxclients", "15000", "--tcp-backlog", "4096"));
        // It listens on loopback only, but would take no client from another address of it, as those of churn are.
        arguments.addAll(List.of("--protected-mode", "no"));
        arguments.addAll(extra);
        return RedisServer.startLocal(arguments.toArray(String[]::new));
    }
}
