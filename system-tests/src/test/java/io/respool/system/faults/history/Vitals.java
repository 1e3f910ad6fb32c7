package io.respool.system.faults.history;

import io.respool.testkit.RespClient;
import java.util.Map;

/**
 * What a Redis has had to bear.
 *
 * @param trackedKeys the keys in its tracking table
 * @param memory the bytes in use
 */
public record Vitals(long evictedKeys, long trackedKeys, long memory, long commands) {
    public static final Vitals NONE = new Vitals(0, 0, 0, 0);

    public static Vitals of(RespClient admin) {
        Map<String, String> info = admin.info("default");
        return new Vitals(
                Long.parseLong(info.get("evicted_keys")),
                Long.parseLong(info.get("tracking_total_keys")),
                Long.parseLong(info.get("used_memory")),
                Long.parseLong(info.get("total_commands_processed")));
    }

    /** Adds a later reading. A restart clears the counts, so their highest is kept; memory is judged at rest. */
    public Vitals then(Vitals later) {
        return new Vitals(
                Math.max(evictedKeys, later.evictedKeys),
                Math.max(trackedKeys, later.trackedKeys),
                later.memory,
                Math.max(commands, later.commands));
    }
}
