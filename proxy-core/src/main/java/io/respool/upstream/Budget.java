package io.respool.upstream;

import io.respool.resp.Resp;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/**
 * Grants every connection to one Redis node. A connection that ended without Redis's own goodbye may still count
 * there, so it stays in the budget as a ghost until another connection has killed it. Thread-safe.
 */
public final class Budget {
    /** What a connection is for. */
    public enum Use {
        DATA,
        CONTROL,
        PUBSUB,
        SPARE;

        String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** Both are needed to kill it safely: a restarted Redis gives the same ids to others. */
    record Ghost(String id, String address) {
        byte[] kill() {
            return Resp.command("CLIENT", "KILL", "ID", id, "ADDR", address);
        }
    }

    private final Map<Use, Integer> open = new EnumMap<>(Use.class);
    private final Set<Ghost> ghosts = new LinkedHashSet<>();
    private int total;
    private int peak;

    synchronized boolean acquire(Use use, int limit) {
        // If no connection is left that could kill the ghosts, one has to be opened beside them.
        boolean lastResort = use == Use.CONTROL && total == count(Use.DATA);
        if (total + (lastResort ? 0 : ghosts.size()) >= limit) {
            return false;
        }
        open.merge(use, 1, Integer::sum);
        peak = Math.max(peak, ++total);
        return true;
    }

    /** Whether ghosts keep the control connection out, and the pub/sub connection is not there to kill them. */
    synchronized boolean locksControlOut(int limit) {
        return count(Use.CONTROL) + count(Use.PUBSUB) == 0 && total + ghosts.size() >= limit;
    }

    synchronized void release(Use use, List<Ghost> left) {
        open.merge(use, -1, Integer::sum);
        total--;
        ghosts.addAll(left);
    }

    synchronized List<Ghost> ghosts() {
        return List.copyOf(ghosts);
    }

    synchronized void forget(Ghost ghost) {
        ghosts.remove(ghost);
    }

    public synchronized int total() {
        return total;
    }

    public synchronized int peak() {
        return peak;
    }

    public synchronized Map<String, Integer> byUse() {
        Map<String, Integer> counts = new LinkedHashMap<>();
        for (Use use : Use.values()) {
            counts.put(use.label(), count(use));
        }
        return counts;
    }

    private int count(Use use) {
        return open.getOrDefault(use, 0);
    }
}
