package io.respool.connection;

import io.respool.config.Address;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/**
 * A pool's budgets, one for each server.
 *
 * <p>A stranger is an address that may lead to any of those servers, such as a cluster's seed behind a load balancer. A
 * link to one is a visitor in every budget. All the budgets share this object's lock. Thread-safe.
 */
public final class Budgets {
    private final int reserved;
    private final Map<Address, Budget> known = new HashMap<>();
    private final List<Budget> strangers = new ArrayList<>();
    private int limit;
    private int peakOfForgotten;

    /** How many earlier pools of the same name still have links. */
    private int namesakes;

    /** @param reserved how many places of each budget are kept for the needed connections */
    public Budgets(int limit, int reserved) {
        this.limit = limit;
        this.reserved = reserved;
    }

    public synchronized void limitTo(int newLimit) {
        limit = newLimit;
    }

    synchronized int limit() {
        return limit;
    }

    int reserved() {
        return reserved;
    }

    /** Grants no link until {@link #inherit}. */
    public synchronized void awaitNamesake() {
        namesakes++;
    }

    /** A namesake has closed its links, and left these ghosts. */
    public synchronized void inherit(Map<Address, List<Budget.Ghost>> ghosts) {
        ghosts.forEach((address, left) -> of(address).addGhosts(left));
        namesakes--;
    }

    synchronized boolean awaitsNamesake() {
        return namesakes > 0;
    }

    public synchronized Map<Address, List<Budget.Ghost>> ghosts() {
        Map<Address, List<Budget.Ghost>> ghosts = new HashMap<>();
        known.forEach((address, budget) -> ghosts.put(address, budget.ghosts()));
        ghosts.values().removeIf(List::isEmpty);
        return ghosts;
    }

    public synchronized Budget of(Address address) {
        return known.computeIfAbsent(address, unused -> new Budget(this, () -> true));
    }

    /** The budget of a stranger. While it is urgent, its link may open even though a known server has no room. */
    public synchronized Budget ofStranger(BooleanSupplier urgent) {
        Budget budget = new Budget(this, () -> urgent.getAsBoolean() || allHaveRoomForVisitor());
        strangers.add(budget);
        return budget;
    }

    private boolean allHaveRoomForVisitor() {
        return known.values().stream().allMatch(Budget::hasRoomForVisitor);
    }

    synchronized boolean hasWaitingStranger() {
        return !strangers.isEmpty() && strangers.stream().anyMatch(Budget::hasWaiting);
    }

    /** The links to strangers, other than that budget's own. */
    synchronized int visitors(Budget host) {
        return strangers.stream()
                .filter(stranger -> stranger != host)
                .mapToInt(Budget::total)
                .sum();
    }

    /** Keeps a budget under a new address, since two names may lead to one server. */
    public synchronized void rename(Address old, Address address) {
        Budget budget = known.remove(old);
        if (budget != null) {
            known.put(address, budget);
        }
    }

    /** Forgets the budgets that have no link and pass the test. */
    public synchronized void forget(Predicate<Budget> unused) {
        peakOfForgotten = peak();
        Predicate<Budget> gone = budget -> budget.total() == 0 && unused.test(budget);
        known.values().removeIf(gone);
        strangers.removeIf(gone);
    }

    /** The links open now, to all servers. */
    public synchronized int total() {
        return known.values().stream().mapToInt(Budget::total).sum()
                + strangers.stream().mapToInt(Budget::total).sum();
    }

    /** The most links that were ever open at once to one server. */
    public synchronized int peak() {
        return known.values().stream().mapToInt(Budget::peak).reduce(peakOfForgotten, Math::max);
    }
}
