package io.respool.blocking;

import io.respool.resp.Reply;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** The commands that Redis has lately refused one client's user, so that each attempt does not ask again. Thread-safe. */
final class Denials {
    private static final long REMEMBERED_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final Map<String, Long> deniedNanos = new ConcurrentHashMap<>(0);

    /** Notes the reply to the command of that name, and says whether it was a denial. */
    boolean note(String name, Reply reply, long now) {
        boolean denied = reply.isAnswered() && (reply.isError("NOPERM") || reply.isError("ERR unknown command"));
        if (denied) {
            deniedNanos.put(name, now);
        }
        return denied;
    }

    boolean has(String name, long now) {
        Long since = deniedNanos.get(name);
        return since != null && now - since < REMEMBERED_NANOS;
    }
}
