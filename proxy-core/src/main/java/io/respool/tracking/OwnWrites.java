package io.respool.tracking;

import io.respool.feature.Caller;
import io.respool.feature.Statement;
import io.respool.net.Countdown;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Router;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/**
 * NOLOOP for the strings that one command, script or transaction sets. Redis cannot say which client of a shared connection wrote a key,
 * so an invalidation that comes while they are in flight is held back, and dropped only if the key then holds exactly
 * what was written.
 */
final class OwnWrites {
    /** The most keys and values that are kept and read back. Further writes are reported like anyone's. */
    private static final int MOST_BYTES = 128 * 1024;

    private static final int ENTRY_BYTES = 128;

    private final Caller client;
    private final Caching caching;
    private final Router router;
    private final int db;
    private long bytes;
    private final Map<String, Optional<String>> written = new HashMap<>();
    private final Set<String> reported = new LinkedHashSet<>();

    OwnWrites(Tracking tracking, List<Statement> commands) {
        client = tracking.client;
        caching = tracking.caching;
        router = tracking.deployment.router();
        db = client.state().db;
        for (Statement entry : commands) {
            if (entry.command().is("set") && entry.request().size() >= 3 && fits(entry.request())) {
                wrote(entry.request().get(1), entry.request().get(2));
            }
        }
    }

    private boolean fits(Request set) {
        bytes += set.bytes().length + ENTRY_BYTES;
        return bytes <= MOST_BYTES && !set.get(2).isEmpty();
    }

    /** Reads a string, but at most one byte more than that length. A key that is absent reads as empty. */
    static byte[] read(String key, int length) {
        return Resp.command("GETRANGE", key, "0", Integer.toString(length));
    }

    boolean isEmpty() {
        return written.isEmpty();
    }

    /** The keys whose invalidation it has held back. */
    List<String> reported() {
        return List.copyOf(reported);
    }

    /** Holds a key's invalidation back although what is written there is not known yet. */
    void expect(String key) {
        written.put(key, Optional.empty());
    }

    void wrote(String key, String value) {
        written.put(key, Optional.of(value));
    }

    /** The keys of an invalidation that are to be sent now. */
    List<String> filter(List<String> keys) {
        keys.stream().filter(written::containsKey).forEach(reported::add);
        return keys.stream().filter(key -> !written.containsKey(key)).toList();
    }

    /**
     * Decides, once the SETs and their invalidations have come back, and gives the keys that have to be invalidated after
     * all. Until then it goes on filtering, so that a key which is found to have expired is not reported twice.
     */
    void settle(Consumer<List<String>> stale) {
        List<String> asked = List.copyOf(reported);
        reported.clear();
        Countdown reads = new Countdown(() -> {
            if (reported.isEmpty()) {
                stale.accept(List.of());
            } else {
                caching.barrier(client.sequence().await(() -> stale.accept(List.copyOf(reported))));
            }
        });
        for (String key : asked) {
            Runnable answered = reads.add();
            List<byte[]> read = List.of(
                    Resp.select(db),
                    read(
                            key,
                            written.getOrDefault(key, Optional.empty())
                                    .orElse("")
                                    .length()));
            router.topology()
                    .owner(key)
                    .control()
                    .sendAs(
                            client.state().verified().credentials(),
                            read,
                            List.of(),
                            client.sequence().await(replies -> {
                                if (replies.get(0).isError()
                                        || replies.get(1).type() != '$'
                                        || !Optional.of(replies.get(1).text()).equals(written.get(key))) {
                                    reported.add(key);
                                }
                                answered.run();
                            }));
        }
        reads.start();
    }
}
