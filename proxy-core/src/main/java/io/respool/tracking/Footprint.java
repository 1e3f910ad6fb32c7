package io.respool.tracking;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The keys that the proxy has put into one server's tracking table, and whether there is room for more. Redis forgets
 * such a key only when it changes, so every key counts until it is reported, whether or not anyone still wants it.
 */
final class Footprint {
    /** What an entry of the tracking table costs Redis, beside the key's name. */
    static final int ENTRY_BYTES = 160;

    private static final int MOST_KEYS = 10_000;

    /** The part of the allowance that is kept for keys which were reported lately: one in this many. */
    private static final int RESERVE = 10;

    /** The most that may be in the table. */
    record Allowance(long keys, long bytes) {
        /** Takes the server's maxmemory and tracking-table-max-keys, where 0 is no limit. */
        static Allowance of(long maxMemory, long tableKeys) {
            long keys = tableKeys > 0 ? Math.min(MOST_KEYS, tableKeys / 2) : MOST_KEYS;
            return new Allowance(keys, maxMemory > 0 ? maxMemory / 100 : MOST_KEYS * 1024L);
        }
    }

    private enum State {
        /** Redis has not answered the read that arms it. */
        ASKED,
        ARMED,
        /** It may be in the table, but no report of it can be counted on, as when its link has gone. */
        ORPHANED
    }

    private final Map<String, State> keys = new HashMap<>();

    /** Keys that were reported lately, the oldest first. They are likely to change again, and so to give their place back. */
    private final Set<String> busy = new LinkedHashSet<>();

    private long bytes;
    private long busyBytes;

    int size() {
        return keys.size();
    }

    boolean hasAll(List<String> wanted) {
        return keys.keySet().containsAll(wanted);
    }

    boolean hasOrphans() {
        return keys.containsValue(State.ORPHANED);
    }

    /** Takes places for all the keys, or returns false and takes none. */
    boolean reserve(List<String> wanted, Allowance allowance) {
        List<String> fresh = new ArrayList<>(1);
        long freshBytes = 0;
        for (String key : wanted) {
            if (!keys.containsKey(key)) {
                fresh.add(key);
                freshBytes += cost(key);
            }
        }
        boolean usesReserve = busy.containsAll(fresh);
        long keptKeys = usesReserve ? 0 : Math.min(busy.size(), allowance.keys() / RESERVE);
        long keptBytes = usesReserve ? 0 : Math.min(busyBytes, allowance.bytes() / RESERVE);
        if (!fresh.isEmpty()
                && (keys.size() + fresh.size() > allowance.keys() - keptKeys
                        || bytes + freshBytes > allowance.bytes() - keptBytes)) {
            return false;
        }
        fresh.forEach(key -> put(key, State.ASKED));
        return true;
    }

    void armed(List<String> armed) {
        armed.forEach(key -> put(key, State.ARMED));
    }

    /** Notes a read that failed. Its keys keep their places if it may have put them in the table nevertheless. */
    void notArmed(List<String> asked, boolean mayHaveRun) {
        for (String key : asked) {
            if (keys.replace(key, State.ASKED, State.ORPHANED) && !mayHaveRun) {
                remove(key);
            }
        }
    }

    /** Notes that Redis has reported the key, and says whether it was armed. */
    boolean reported(String key) {
        State state = keys.get(key);
        if (state == State.ARMED || state == State.ORPHANED) {
            remove(key);
            busyBytes += busy.remove(key) ? 0 : cost(key);
            busy.add(key);
            for (Iterator<String> oldest = busy.iterator();
                    busyBytes > (long) MOST_KEYS / RESERVE * ENTRY_BYTES;
                    oldest.remove()) {
                busyBytes -= cost(oldest.next());
            }
        }
        return state == State.ARMED;
    }

    /** A flush empties the table. Reads that are still unanswered run after it. */
    void flushed() {
        List.copyOf(keys.keySet()).stream()
                .filter(key -> keys.get(key) != State.ASKED)
                .forEach(this::remove);
    }

    void linkLost() {
        keys.replaceAll((key, state) -> State.ORPHANED);
    }

    /** Forgets as many orphans as cannot be in a table of that size. */
    void tableHolds(long total) {
        for (String key : List.copyOf(keys.keySet())) {
            if (keys.size() > total && keys.get(key) == State.ORPHANED) {
                remove(key);
            }
        }
    }

    private void put(String key, State state) {
        bytes += keys.put(key, state) == null ? cost(key) : 0;
    }

    private void remove(String key) {
        bytes -= keys.remove(key) == null ? 0 : cost(key);
    }

    private static long cost(String key) {
        return (long) ENTRY_BYTES + key.length();
    }
}
