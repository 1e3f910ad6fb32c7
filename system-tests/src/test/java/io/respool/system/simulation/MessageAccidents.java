package io.respool.system.simulation;

import io.respool.system.faults.history.Servers;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;

/** What publishers do to a pool's subscribers. */
record MessageAccidents(PoolRun pool, Operator operator, Dice dice) {
    private static final String MAY_PUBLISH_MUCH = "for i = 1, 0 do redis.call('publish', ARGV[1], i) end";

    /** Links fail just as a channel becomes heavy, and its subscriber is moved away from another. */
    void disturbMove() {
        String channel = "heavy:" + pool.now() + ":channel";
        try (RespClient subscriber = logIn("the subscriber");
                RespClient bystander = logIn("the bystander");
                RespClient publisher = logIn("the publisher")) {
            subscribe(subscriber, channel);
            subscribe(bystander, "quiet");
            publisher.read();
            publisher.sendRaw(RespClient.encode("EVAL", MAY_PUBLISH_MUCH, 0, channel));
            pool.sleep(dice.between(0, dice.oneOf(2, 6, 30)));
            dice.<Runnable>oneOf(pool.network::cut, pool.network::silence).run();
            pool.sleep(100);
        } catch (UncheckedIOException closed) {
            pool.note("the subscribers have gone");
        }
    }

    private RespClient logIn(String who) {
        RespClient client = pool.connect(who).timeout(Duration.ofSeconds(5));
        // The reply is left unread, so that nothing fails before the caller can close it.
        client.sendRaw(RespClient.encode("AUTH", Servers.PASSWORD));
        return client;
    }

    private boolean subscribe(RespClient client, String channel) {
        return !client.read().isError()
                && !client.call(dice.oneOf("SUBSCRIBE", "PSUBSCRIBE"), channel).isError();
    }

    /** The message is more than the proxy may hold. Its subscriber is closed, and the others at most wait behind it. */
    void publishOversized() {
        // Past a limit of Redis's, the whole link would be closed.
        if (operator.hasSetting("buffer-limit=8mb")
                && pool.plan.redis().stream().noneMatch(line -> line.startsWith("client-output-buffer-limit"))) {
            pool.harm(this::subscribeAndPublish, PoolRun.STALL);
        }
    }

    private void subscribeAndPublish() {
        try (RespClient subscriber = logIn("the subscriber")) {
            if (subscribe(subscriber, "oversized")) {
                pool.servers.ask(pool.servers.primary, "PUBLISH", "oversized", "m".repeat(9 << 20));
                subscriber.read();
            }
        } catch (UncheckedIOException closed) {
            pool.note("the subscriber has gone");
        }
        // The rest of the message is still on its way.
        pool.sleep(1000);
    }
}
