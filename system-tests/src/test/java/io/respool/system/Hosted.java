package io.respool.system;

import io.respool.testkit.Imitation;
import io.respool.testkit.Provider;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.function.Function;
import java.util.stream.Stream;

/** A rig whose proxy reaches Redis through an imitation of another server. The rig's admin goes straight to Redis. */
public record Hosted(Rig rig, Imitation server) implements AutoCloseable {
    public static Hosted by(Provider provider, String... settings) {
        return start(RedisServer.start(), redis -> Imitation.before(redis, provider), "", settings);
    }

    public static Hosted with(RedisServer redis, Quirk quirk, String... settings) {
        return start(redis, same -> Imitation.before(same, quirk), "", settings);
    }

    /** Takes the login as in a URL, such as {@code user:password@}, or empty for none. */
    public static Hosted start(
            RedisServer redis, Function<RedisServer, Imitation> relay, String login, String... settings) {
        Imitation server = relay.apply(redis);
        String upstream = "upstream=" + server.url().replace("//", "//" + login);
        try {
            return new Hosted(
                    Rig.before(
                            redis,
                            Stream.concat(Stream.of(upstream), Stream.of(settings))
                                    .toArray(String[]::new)),
                    server);
        } catch (RuntimeException | AssertionError e) {
            server.close();
            throw e;
        }
    }

    public RespClient connect(String... commands) {
        return rig.connect(commands);
    }

    public RespClient admin() {
        return rig.admin();
    }

    @Override
    public void close() {
        try (server) {
            rig.close();
        }
    }
}
