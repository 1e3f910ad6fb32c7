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
 * Grants every link to one Redis node, and lends the places that are not reserved.
 *
 * <p>A place is reserved for each needed connection: control, pub/sub, spare, and one for each loop's data. Any other
 * connection is optional, and needs a loan first. A link that ended without Redis's own goodbye may still count there,
 * so it stays in the budget as a ghost until another link has killed it. Thread-safe.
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
    private final int reserved;
    private int limit;
    private int dataLoans;
    private int ownLoans;
    private int total;
    private int peak;

    Budget(int limit, int reserved) {
        this.limit = limit;
        this.reserved = reserved;
    }

    synchronized void limitTo(int newLimit) {
        limit = newLimit;
    }

    /** Counts a link in, if there is room. An optional link never takes room that a needed one may want. */
    synchronized boolean acquire(Use use, boolean optional) {
        // If no link is left that could kill the ghosts, one has to be opened beside them.
        boolean lastResort = use == Use.CONTROL && total == count(Use.DATA);
        if (total + (lastResort ? 0 : ghosts.size()) >= limit || (optional && unlent() < ghosts.size())) {
            return false;
        }
        open.merge(use, 1, Integer::sum);
        peak = Math.max(peak, ++total);
        return true;
    }

    synchronized void release(Use use, List<Ghost> left) {
        open.merge(use, -1, Integer::sum);
        total--;
        ghosts.addAll(left);
    }

    /**
     * Lends an optional place. The proxy's own connections come first: they may overdraw the budget, and data
     * connections then make way.
     */
    synchronized boolean lend(Use use) {
        if (use == Use.DATA ? unlent() <= ghosts.size() : unlent() + dataLoans <= 0) {
            return false;
        }
        changeLoans(use, 1);
        return true;
    }

    synchronized void giveBack(Use use) {
        changeLoans(use, -1);
    }

    /** Whether a loan for that use has to be given back. */
    synchronized boolean isOverdrawn(Use use) {
        return use == Use.DATA ? dataLoans > 0 && unlent() < 0 : ownLoans > 0 && unlent() + dataLoans < 0;
    }

    synchronized int loans() {
        return dataLoans + ownLoans;
    }

    /** How many places may be lent in all. */
    synchronized int optionalPlaces() {
        return limit - reserved;
    }

    /** Whether ghosts keep the control connection out, and the pub/sub connection is not there to kill them. */
    synchronized boolean locksControlOut() {
        return count(Use.CONTROL) + count(Use.PUBSUB) == 0 && total + ghosts.size() >= limit;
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

    private int unlent() {
        return optionalPlaces() - loans();
    }

    private void changeLoans(Use use, int change) {
        if (use == Use.DATA) {
            dataLoans += change;
        } else {
            ownLoans += change;
        }
    }

    private int count(Use use) {
        return open.getOrDefault(use, 0);
    }
}
