package io.respool.testkit;

import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** Waits for servers to agree. */
final class Poll {
    private Poll() {}

    static void until(String what, BooleanSupplier condition) {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(60);
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() > deadline) {
                throw new IllegalStateException("waited a minute until " + what);
            }
            Io.run(() -> Thread.sleep(10));
        }
    }

    /** Waits until a replica has its primary's data and follows it. */
    static void untilInSync(RedisServer replica) {
        until(
                "the replica is in sync",
                () -> "up".equals(replica.admin().info("replication").get("master_link_status")));
    }
}
