package io.respool.bench.contender;

import io.respool.bench.generator.Endpoint;
import io.respool.bench.measure.Profile;
import io.respool.bench.measure.Profiler;
import io.respool.bench.measure.RunFailure;
import io.respool.bench.measure.Subject;
import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A target that is running, with its own Redis. For one thread at a time. */
public final class Deployment implements Subject, AutoCloseable {
    private static final Duration START_LIMIT = Duration.ofMinutes(1);

    private final Target target;
    private final Machine machine;
    private final Backend backend;
    private final Site site;
    private @Nullable Child proxy;
    private @Nullable Profiler profiler;

    /** Starts Redis. The proxy waits for {@link #restartProxy}. */
    public Deployment(Target target, Setup setup, Machine machine, Path scratch) {
        this.target = target;
        this.machine = machine;
        Path folder = Io.get(() -> Files.createTempDirectory(scratch, ""));
        backend = Backend.start(setup.topology(), folder);
        Endpoint redis = backend.endpoint();
        Path socket = redis.socket() == null ? null : folder.resolve("proxy.sock");
        Endpoint listen = target.role() == Target.Role.DIRECT
                ? redis
                : new Endpoint(RedisServer.freePort(), socket, redis.authority());
        site = new Site(setup, listen, redis, RedisServer.freePort(), backend.identity(), folder);
    }

    public Site site() {
        return site;
    }

    /** Runs a command directly on each node. */
    public void onRedis(List<String> command) {
        backend.nodes().forEach(node -> node.admin().ok(command.toArray()));
    }

    /** Starts the proxy afresh, and returns how long it took until a GET through it was answered. */
    public Duration restartProxy() {
        stopProxy();
        List<String> command = target.command(site);
        if (command.isEmpty()) {
            return Duration.ZERO;
        }
        long since = System.nanoTime();
        Child started = pinned(command);
        proxy = started;
        while (!answers()) {
            if (started.endsWithin(Duration.ofMillis(2))) {
                throw started.failure();
            }
            if (System.nanoTime() - since > START_LIMIT.toNanos()) {
                throw new RunFailure("was not ready after " + START_LIMIT.toSeconds() + " s");
            }
        }
        return Duration.ofNanos(System.nanoTime() - since);
    }

    /** Starts a program on the proxy's cores. */
    public Child pinned(List<String> command) {
        return new Child(machine.pinned(site.setup().workers(), command), site.folder());
    }

    /** Profiles the proxy, which must be a JVM, in each window until it stops. */
    public void profileInto(Profile profile) {
        profiler = new Profiler(Objects.requireNonNull(proxy).pid(), site.folder(), profile);
    }

    @Override
    public List<Long> proxyPids() {
        return proxy == null ? List.of() : List.of(proxy.pid());
    }

    @Override
    public List<Long> redisPids() {
        return backend.nodes().stream().map(RedisServer::pid).toList();
    }

    @Override
    public long redisInfo(String section, String field) {
        return backend.nodes().stream()
                .mapToLong(node -> Long.parseLong(node.admin().info(section).get(field)))
                .sum();
    }

    @Override
    public Optional<Profiler> profiler() {
        return Optional.ofNullable(profiler);
    }

    @Override
    public void close() {
        stopProxy();
        backend.stop().run();
    }

    private void stopProxy() {
        profiler = null;
        if (proxy != null) {
            proxy.close();
            proxy = null;
        }
    }

    private boolean answers() {
        Endpoint listen = site.listen();
        Path socket = listen.socket();
        try (RespClient client = socket == null ? RespClient.connect(listen.port()) : RespClient.connectUnix(socket)) {
            // With TLS an open port has to do: the load's own greeting waits for the rest. The keys are on all
            // three nodes of a cluster.
            return listen.authority() != null
                    || client.pipeline("GET a", "GET b", "GET c").stream().allMatch(reply -> reply.isNull());
        } catch (UncheckedIOException notYet) {
            return false;
        }
    }
}
