package io.respool.connection;

import io.respool.link.Call;
import io.respool.link.Link;
import io.respool.net.Loop;
import io.respool.resp.Resp;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/**
 * Grants every link to one Redis node, and lends the places that are not reserved.
 *
 * <p>A place is reserved for each needed connection: control, pub/sub, spare, and one for each loop's data. Any other
 * connection is optional, and needs a loan first. A link that ended without Redis's own goodbye may still count there,
 * so it stays in the budget as a ghost until another link has killed it. Ghosts, and the links of another node at the
 * same address, can leave a needed connection without a place; optional ones then make way. Thread-safe.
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

    /**
     * Both id and address are needed to kill it safely: a restarted Redis gives the same ids to others.
     *
     * @param server the run_id of its server; empty if it is not known
     */
    record Ghost(String id, String address, String server) {
        Ghost(String id, String address) {
            this(id, address, "");
        }

        Ghost on(String itsServer) {
            return new Ghost(id, address, itsServer);
        }

        boolean mayBeOn(String other) {
            return server.isEmpty() || other.isEmpty() || server.equals(other);
        }

        byte[] kill() {
            return Resp.command("CLIENT", "KILL", "ID", id, "ADDR", address);
        }
    }

    /** By then Redis's own keepalive has ended a dead connection, by default. */
    private static final long GHOST_LIFE_NANOS = TimeUnit.MINUTES.toNanos(10);

    private final Budgets all;
    private final BooleanSupplier mayOpen;
    private final Map<Use, Integer> open = new EnumMap<>(Use.class);
    private final Set<Ghost> ghosts = new LinkedHashSet<>();
    private final Set<Connection> waiting = new HashSet<>();

    /** Ghosts on a server that the address did not lead to when last dialled. It may have restarted, so they do not count. */
    private final Set<Ghost> elsewhere = new LinkedHashSet<>();

    private int dataLoans;
    private int ownLoans;
    private int total;
    private int peak;

    /** @param mayOpen a further condition for each link */
    Budget(Budgets all, BooleanSupplier mayOpen) {
        this.all = all;
        this.mayOpen = mayOpen;
    }

    /** Counts a link in, if there is room. An optional link never takes room that a needed one may want. */
    boolean acquire(Use use, boolean optional) {
        synchronized (all) {
            // If no link is left that could kill the ghosts, one has to be opened beside them.
            boolean onlyData = total == count(Use.DATA);
            boolean lastResort = use == Use.CONTROL && onlyData;
            // So data does not take the last place that the ghosts leave, or control would go beyond the budget.
            int kept = use == Use.DATA && onlyData && !ghosts.isEmpty() ? 1 : 0;
            int others = all.visitors(this) + (lastResort ? 0 : ghosts.size()) + kept;
            if (total + others >= all.limit()
                    || (optional && unlent() < others)
                    || all.awaitsNamesake()
                    || !mayOpen.getAsBoolean()) {
                return false;
            }
            open.merge(use, 1, Integer::sum);
            peak = Math.max(peak, ++total);
            return true;
        }
    }

    /** Notes that a needed connection finds no place, or no longer waits for one. */
    void setWaiting(Connection needed, boolean waits) {
        synchronized (all) {
            if (waits) {
                waiting.add(needed);
            } else {
                waiting.remove(needed);
            }
        }
    }

    /** Whether connections that can be done without should make way, for a needed one or for a visitor. */
    boolean isFull() {
        synchronized (all) {
            return hasWaiting() || (all.hasWaitingStranger() && !hasRoomForVisitor());
        }
    }

    boolean hasWaiting() {
        synchronized (all) {
            return !waiting.isEmpty();
        }
    }

    void release(Use use, List<Ghost> left) {
        synchronized (all) {
            open.merge(use, -1, Integer::sum);
            total--;
            ghosts.addAll(left);
        }
    }

    /**
     * Lends an optional place. The proxy's own connections come first: they may overdraw the budget, and data
     * connections then make way.
     */
    public boolean lend(Use use) {
        synchronized (all) {
            if (use == Use.DATA ? unlent() <= ghosts.size() : unlent() + dataLoans <= 0) {
                return false;
            }
            changeLoans(use, 1);
            return true;
        }
    }

    public void giveBack(Use use) {
        synchronized (all) {
            changeLoans(use, -1);
        }
    }

    /** Whether a loan for that use has to be given back. */
    public boolean isOverdrawn(Use use) {
        synchronized (all) {
            return use == Use.DATA ? dataLoans > 0 && unlent() < 0 : ownLoans > 0 && unlent() + dataLoans < 0;
        }
    }

    public int loans() {
        synchronized (all) {
            return dataLoans + ownLoans;
        }
    }

    /** How many places may be lent in all. */
    public int optionalPlaces() {
        synchronized (all) {
            return all.limit() - all.reserved();
        }
    }

    /** Whether ghosts keep the control connection out, and no other link has killed them in time. */
    public boolean locksControlOut() {
        synchronized (all) {
            return count(Use.CONTROL) == 0 && hasWaiting() && !ghosts.isEmpty() && total + ghosts.size() >= all.limit();
        }
    }

    /** Whether one more link, to an address that may lead here, leaves room for the control connection. */
    boolean hasRoomForVisitor() {
        synchronized (all) {
            return total - count(Use.CONTROL) + all.visitors(this) + 2 <= all.limit();
        }
    }

    /** Kills the ghosts on that server, through a link to it that is logged in as the proxy. Call it on that link's loop. */
    void killGhosts(Link link, String server, Loop loop) {
        List<Ghost> known;
        synchronized (all) {
            for (Ghost ghost : ghosts()) {
                if (!ghost.mayBeOn(server)) {
                    ghosts.remove(ghost);
                    elsewhere.add(ghost);
                    loop.after(GHOST_LIFE_NANOS, () -> forget(ghost));
                }
            }
            known = Stream.concat(
                            ghosts.stream(),
                            elsewhere.stream().filter(ghost -> ghost.server().equals(server)))
                    .toList();
        }
        if (known.isEmpty()) {
            return;
        }
        link.send(new Call(known.stream().map(Ghost::kill).toList(), replies -> {
            for (int i = 0; i < known.size(); i++) {
                if (!replies.get(i).isPassingError()) {
                    forget(known.get(i));
                }
            }
        }));
    }

    void addGhosts(List<Ghost> left) {
        synchronized (all) {
            ghosts.addAll(left);
        }
    }

    List<Ghost> ghosts() {
        synchronized (all) {
            return List.copyOf(ghosts);
        }
    }

    void forget(Ghost ghost) {
        synchronized (all) {
            ghosts.remove(ghost);
            elsewhere.remove(ghost);
        }
    }

    public int total() {
        synchronized (all) {
            return total;
        }
    }

    public int peak() {
        synchronized (all) {
            return peak;
        }
    }

    public Map<String, Integer> byUse() {
        synchronized (all) {
            Map<String, Integer> counts = new LinkedHashMap<>();
            for (Use use : Use.values()) {
                counts.put(use.label(), count(use));
            }
            return counts;
        }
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
