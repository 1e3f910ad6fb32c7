package io.respool.tracking;

import io.respool.tracking.TableShare.Purpose;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The keys that the proxy has put into one server's tracking table, and whether there is room for more. Redis forgets
 * such a key only when it changes, so every key counts until it is reported, whether or not anyone still wants it, and
 * even if its link has gone.
 *
 * <p>A place cannot be taken back, so room is kept beforehand. The cache has an allowance of its own. Watches and waiters
 * share one, in which each has a floor. The last part of what each may have is only for {@link BusyKeys}.
 */
final class ArmedKeys {
    /** What an entry of the tracking table costs Redis, beside the key's name. */
    static final int ENTRY_BYTES = 160;

    private static final int MOST_KEYS = 10_000;
    private static final double FLOOR = 0.2;
    private static final double KEPT = 0.125;
    private static final double KEPT_IN_CACHE = 0.25;

    /** Clients' keys are only remembered to tell their reports apart. To forget one costs a surplus invalidation. */
    private static final Allowance REMEMBERED_FOR_CLIENTS = new Allowance(MOST_KEYS, MOST_KEYS * 400L);

    /** The most that may be in the table. */
    record Allowance(long keys, long bytes) {
        /** Takes the server's maxmemory and tracking-table-max-keys, where 0 is no limit. */
        static Allowance of(TableShare share, long maxMemory, long tableKeys) {
            long keys = tableKeys > 0 ? tableKeys : Long.MAX_VALUE;
            if (share.purpose() == Purpose.CACHE) {
                return new Allowance(
                        keys / 4, Math.min(share.mostBytes(), maxMemory > 0 ? maxMemory / 100 : Long.MAX_VALUE));
            }
            return new Allowance(Math.min(MOST_KEYS, keys / 2), maxMemory > 0 ? maxMemory / 100 : MOST_KEYS * 1024L);
        }

        /** The part of it that so much takes. */
        private double part(long usedKeys, long usedBytes) {
            return Math.max(
                    (double) usedKeys / (double) Math.max(1, keys), (double) usedBytes / (double) Math.max(1, bytes));
        }
    }

    private enum State {
        /** Redis has not answered the read that arms it. */
        ASKED,
        ARMED,
        /** It may be in the table, but no report of it can be counted on, as when its link has gone. */
        ORPHANED
    }

    /** The keys of one purpose, the oldest first. A key counts for the purpose that armed it first. */
    private static final class Part {
        final Map<String, State> keys = new LinkedHashMap<>();
        long bytes;

        void put(String key, State state) {
            bytes += keys.put(key, state) == null ? cost(key) : 0;
        }

        void remove(String key) {
            bytes -= keys.remove(key) == null ? 0 : cost(key);
        }

        double of(Allowance allowance) {
            return allowance.part(keys.size(), bytes);
        }
    }

    private final Part watches = new Part();
    private final Part waiters = new Part();
    private final Part cached = new Part();
    private final Part clients = new Part();
    private final List<Part> parts = List.of(watches, waiters, cached, clients);
    private final BusyKeys busy;

    ArmedKeys(BusyKeys busy) {
        this.busy = busy;
    }

    int size(Purpose purpose) {
        return part(purpose).keys.size();
    }

    long bytes(Purpose purpose) {
        return part(purpose).bytes;
    }

    boolean hasAll(List<String> wanted) {
        return wanted.stream().allMatch(key -> holder(key) != null);
    }

    boolean hasOrphans() {
        return parts.stream().anyMatch(part -> part.keys.containsValue(State.ORPHANED));
    }

    /** Takes places for all the keys, or returns false and takes none. */
    boolean reserve(TableShare share, List<String> wanted, Allowance allowance) {
        List<String> fresh = new ArrayList<>(1);
        for (String key : wanted) {
            if (holder(key) == null) {
                fresh.add(key);
            }
        }
        if (!fresh.isEmpty() && share.purpose() != Purpose.CLIENT && !fits(share, fresh, allowance)) {
            return false;
        }
        fresh.forEach(key -> part(share.purpose()).put(key, State.ASKED));
        return true;
    }

    private boolean fits(TableShare share, List<String> fresh, Allowance allowance) {
        Part own = part(share.purpose());
        double most = own == cached ? 1 : 1 - Math.max(FLOOR, (own == watches ? waiters : watches).of(allowance));
        double kept = own == cached ? KEPT_IN_CACHE : KEPT;
        long size = (long) own.keys.size() + fresh.size();
        double taken = allowance.part(
                size, own.bytes + fresh.stream().mapToLong(ArmedKeys::cost).sum());
        // Keys in use leave the same part free of whatever room the abandoned ones have left.
        double inUse = taken * (double) Math.min(size, share.keysInUse()) / (double) size;
        return taken <= most * (1 - kept)
                || (taken + inUse * kept / (1 - kept) <= most && fresh.stream().allMatch(busy::contains));
    }

    void armed(Purpose purpose, List<String> armed) {
        for (String key : armed) {
            Part holder = holder(key);
            (holder == null ? part(purpose) : holder).put(key, State.ARMED);
        }
        while (clients.of(REMEMBERED_FOR_CLIENTS) > 1) {
            clients.remove(clients.keys.keySet().iterator().next());
        }
    }

    /** Notes a read that failed. Its keys keep their places if it may have put them in the table nevertheless. */
    void notArmed(List<String> asked, boolean mayHaveRun) {
        for (String key : asked) {
            Part holder = holder(key);
            if (holder != null
                    && holder.keys.replace(key, State.ASKED, State.ORPHANED)
                    && (!mayHaveRun || holder == clients)) {
                holder.remove(key);
            }
        }
    }

    /** Notes that Redis has reported the key, and says whether it was armed. */
    boolean reported(String key) {
        Part holder = holder(key);
        State state = holder == null ? null : holder.keys.get(key);
        if (holder != null && state != State.ASKED) {
            holder.remove(key);
            busy.add(key);
        }
        return state == State.ARMED;
    }

    /** A flush empties the table. Reads that are still unanswered run after it. */
    void flushed() {
        for (Part part : parts) {
            List.copyOf(part.keys.keySet()).stream()
                    .filter(key -> part.keys.get(key) != State.ASKED)
                    .forEach(part::remove);
        }
    }

    /** Redis no longer reports the keys, since their link has gone or its tracking is off. They stay in its table. */
    void reportsEnded() {
        List.copyOf(clients.keys.keySet()).forEach(clients::remove);
        parts.forEach(part -> part.keys.replaceAll((key, state) -> State.ORPHANED));
    }

    /** Forgets as many orphans as cannot be in a table of that size. */
    void tableHolds(long total) {
        long surplus = parts.stream().mapToLong(part -> part.keys.size()).sum() - total;
        for (Part part : parts) {
            for (String key : List.copyOf(part.keys.keySet())) {
                if (surplus > 0 && part.keys.get(key) == State.ORPHANED) {
                    part.remove(key);
                    surplus--;
                }
            }
        }
    }

    private Part part(Purpose purpose) {
        return switch (purpose) {
            case WATCH -> watches;
            case BLOCKING -> waiters;
            case CACHE -> cached;
            case CLIENT -> clients;
        };
    }

    private @Nullable Part holder(String key) {
        for (Part part : parts) {
            if (part.keys.containsKey(key)) {
                return part;
            }
        }
        return null;
    }

    private static long cost(String key) {
        return (long) ENTRY_BYTES + key.length();
    }
}
