package io.respool.system.simulation;

import io.respool.system.faults.history.Servers;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;

/** What publishers do to a pool's subscribers. */
record MessageAccidents(PoolRun pool, Operator operator, Dice dice) {
    /** The message is more than the proxy may hold. Its subscriber is closed, and the others at most wait behind it. */
    void publishOversized() {
        // Past a limit of Redis's, the whole link would be closed.
        if (operator.hasSetting("buffer-limit=8mb")
                && pool.plan.redis().stream().noneMatch(line -> line.startsWith("client-output-buffer-limit"))) {
            pool.harm(this::subscribeAndPublish, PoolRun.STALL);
        }
    }

    private void subscribeAndPublish() {
        try (RespClient subscriber = pool.connect("the subscriber").timeout(Duration.ofSeconds(5))) {
            subscriber.call("AUTH", Servers.PASSWORD);
            if (!subscriber
                    .call(dice.oneOf("SUBSCRIBE", "PSUBSCRIBE"), "oversized")
                    .isError()) {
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
