package io.respool.stats;

import java.util.List;
import java.util.Map;

/**
 * What a proxy is doing now and has done since it started. Holds no value or secret, and every map and list is
 * bounded whatever clients send.
 *
 * @param state serving, paused, draining or stopped
 * @param bufferBytes bytes held for clients, in both directions
 * @param bufferOverflows the requests refused, clients closed and caches emptied for want of room in buffer-limit
 * @param internalErrors the exceptions that the whole proxy has caught, which only a fault in it explains
 * @param pausedSeconds for how long it has been paused; 0 if it is not
 * @param users what each user's clients have done
 * @param names the same, by the name that clients give themselves
 * @param certificates when each certificate file expires, in seconds since 1970, by the setting that names it
 * @param pools each pool's own snapshot, of which this one gives the totals; empty in a pool's own
 */
public record Snapshot(
        String state,
        boolean ready,
        long uptimeSeconds,
        int workers,
        String transport,
        Clients clients,
        Commands commands,
        Upstream upstream,
        Cache cache,
        long bufferBytes,
        long bufferLimitBytes,
        long bufferOverflows,
        Health health,
        long internalErrors,
        long pausedSeconds,
        Map<String, Use> users,
        Map<String, Use> names,
        Map<String, Long> certificates,
        Map<String, Snapshot> pools) {

    /**
     * The reads that the proxy answers from memory.
     *
     * @param on whether it may do so now
     * @param problem why it is off though cache-keys is set; else empty
     */
    public record Cache(boolean on, long hits, long misses, long invalidations, long bytes, String problem) {}

    /**
     * What a group of clients has done, those that have left included.
     *
     * @param connections open now
     * @param perSecond commands, over the last two to four seconds
     * @param micros the time that their requests took, from the proxy's read to the reply
     * @param stallMicros the time for which their slow requests probably kept Redis from serving others
     */
    public record Use(
            int connections,
            double perSecond,
            long commands,
            long errors,
            long bytesIn,
            long bytesOut,
            long micros,
            long stallMicros) {}

    /**
     * The client connections.
     *
     * @param byState a count for each of idle, active, transaction, blocked, subscribed and monitor
     * @param closed a count for every reason, by its label
     * @param pollDelayMillis how much later than due the proxy looks at waiters' keys that Redis does not report on
     */
    public record Clients(
            int connected,
            int limit,
            long accepted,
            Map<String, Integer> byState,
            Map<String, Long> closed,
            long bytesIn,
            long bytesOut,
            int watchedKeys,
            int trackedKeys,
            int subscriptions,
            long pollDelayMillis) {}

    /**
     * The commands that clients sent.
     *
     * @param coalesced reads answered by another client's identical read
     * @param byName those seen at least once; names that the server does not know count as "unknown"
     */
    public record Commands(long total, long errors, long coalesced, Map<String, Command> byName) {}

    /** One command. Its latency runs from the proxy's read to Redis's reply, and is sampled once per read. */
    public record Command(long calls, long errors, Histogram latencyMicros) {}

    /**
     * The connections to Redis.
     *
     * @param url without credentials
     * @param budget per node
     * @param connections open now, to all nodes
     * @param peak the most ever open at once to one node
     * @param inFlight commands sent and not yet answered
     * @param waiting commands not yet sent
     * @param batchCommands commands per write to Redis
     * @param armed for each of watch, blocking and cache
     */
    public record Upstream(
            String url,
            int budget,
            int connections,
            int peak,
            long inFlight,
            long waiting,
            long reconnects,
            long redirects,
            Histogram batchCommands,
            List<Node> nodes,
            Map<String, ArmedKeys> armed) {}

    /**
     * The keys that one feature has in Redis's tracking tables, whether or not it still needs them.
     *
     * @param refused how often its share had no room for more
     */
    public record ArmedKeys(long keys, long refused) {}

    /**
     * One Redis node.
     *
     * @param role primary or replica
     * @param problem why it is down; empty while it is up
     * @param connections a count for each of data, control, pubsub and spare
     * @param serverClients the server's own count of all its clients when last read; 0 if it is not known
     * @param serverMaxClients the most that it takes; 0 if it is not known
     */
    public record Node(
            String address,
            String role,
            boolean up,
            String problem,
            Map<String, Integer> connections,
            int peak,
            long serverClients,
            long serverMaxClients) {}

    /**
     * A distribution.
     *
     * @param bounds the inclusive upper bound of each bucket but the last, which has none
     * @param counts per bucket, not cumulative; one more than bounds
     */
    public record Histogram(List<Long> bounds, List<Long> counts, long sum) {}
}
