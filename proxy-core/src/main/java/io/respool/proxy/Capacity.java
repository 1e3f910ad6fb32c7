package io.respool.proxy;

import com.sun.management.UnixOperatingSystemMXBean;
import io.respool.config.Settings;
import io.respool.pool.Pool;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * Shares among the pools the clients that the process has file descriptors and memory for. Half of that room is kept
 * in equal parts for each pool, so that a flood in one cannot shut out the others. Thread-safe.
 */
final class Capacity {
    /** Left for the JVM, the admin endpoint and the clients that are being turned away. */
    private static final int SPARE_DESCRIPTORS = 64;

    /** So few clients that any process has room for them. */
    private static final int FEW_CLIENTS = 16;

    private final List<Pool> pools = new CopyOnWriteArrayList<>();

    /** The descriptors that are free. Loaded only when there are enough clients for it to matter, since it slows the start. */
    private static final class Descriptors {
        static final long FREE = ManagementFactory.getOperatingSystemMXBean() instanceof UnixOperatingSystemMXBean unix
                ? unix.getMaxFileDescriptorCount() - unix.getOpenFileDescriptorCount()
                : Integer.MAX_VALUE;
    }

    void add(Pool pool) {
        pools.add(pool);
    }

    void remove(Pool pool) {
        pools.remove(pool);
    }

    /** The limit to apply to the pool's next client. */
    int limitForNextClient(Pool pool) {
        int clients = 0;
        for (Pool each : pools) {
            clients += each.roster.size();
        }
        return clients < FEW_CLIENTS ? pool.settings().get(Settings.MAX_CLIENTS) : limit(pool);
    }

    /** The most clients that the pool may have now: max-clients, or less if the process has no room for that. */
    int limit(Pool pool) {
        long descriptors = Descriptors.FREE - SPARE_DESCRIPTORS;
        for (Pool each : pools) {
            descriptors -= (long) each.settings().get(Settings.BUDGET)
                    * Math.max(1, each.deployment.router().nodes().size());
        }
        long room = Math.min(descriptors, pool.ledger.mostClients());
        long kept = room / 2 / Math.max(1, pools.size());
        for (Pool other : pools) {
            if (other != pool) {
                room -= Math.max(
                        other.roster.size(), Math.min(kept, other.settings().get(Settings.MAX_CLIENTS)));
            }
        }
        return (int) Math.max(1, Math.min(pool.settings().get(Settings.MAX_CLIENTS), room));
    }
}
