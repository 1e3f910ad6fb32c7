package io.respool.stats;

import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/**
 * Who is using the proxy. Names and keys are clients' own text, made printable; they still need escaping
 * wherever they are shown. No values.
 *
 * @param clients those that match the search, the busiest now first
 * @param matchingClients how many match the search, on all pages
 * @param slow the latest first, a cause before those that waited for it
 * @param hotKeys the hottest first
 * @param queues those with most waiters first
 * @param users the busiest now first
 * @param names clients' names, the busiest now first
 * @param largeReplies the latest first
 */
public record Views(
        List<Client> clients,
        int matchingClients,
        List<SlowRequest> slow,
        List<HotKey> hotKeys,
        List<Queue> queues,
        List<Group> users,
        List<Group> names,
        List<LargeReply> largeReplies) {

    /**
     * Which rows are wanted.
     *
     * @param rows the most in each list
     * @param offset how many clients to pass over
     * @param search text that a client's name, user, address or library must contain, in any case; empty for all
     */
    public record Query(int rows, int offset, String search) {
        public static Query of(int rows) {
            return new Query(rows, 0, "");
        }

        /** What to ask each of several sources, so that this page can be cut from their merged answers. */
        public Query fromStart() {
            return new Query(offset + rows, 0, search);
        }

        public boolean matches(Who client, String library) {
            String wanted = search.toLowerCase(Locale.ROOT);
            return Stream.of(client.name(), client.user(), client.address(), library)
                    .anyMatch(text -> text.toLowerCase(Locale.ROOT).contains(wanted));
        }
    }

    /** Sorts each list and cuts it to the query's rows. */
    public Views page(Query query) {
        Comparator<Group> busiest = Comparator.comparingDouble(
                        (Group group) -> group.use().perSecond())
                .thenComparingLong(group -> group.use().commands());
        return new Views(
                top(
                                clients,
                                Comparator.comparingDouble(Client::perSecond)
                                        .thenComparingLong(Client::commands)
                                        .thenComparingLong(client -> -client.id()),
                                query.fromStart())
                        .stream()
                        .skip(query.offset())
                        .toList(),
                matchingClients,
                slowest(query.rows()),
                top(hotKeys, Comparator.comparingLong(HotKey::perSecond), query),
                top(
                        queues,
                        Comparator.comparingInt(Queue::waiters)
                                .thenComparingLong(Queue::length)
                                .thenComparingLong(Queue::served),
                        query),
                top(users, busiest, query),
                top(names, busiest, query),
                top(largeReplies, Comparator.comparingLong(LargeReply::epochMillis), query));
    }

    /** Gives half of the rows to the latest and half to the longest, so that many small delays cannot hide a large one. */
    private List<SlowRequest> slowest(int rows) {
        Comparator<SlowRequest> latestFirst = Comparator.comparingLong(SlowRequest::epochMillis)
                .thenComparingLong(SlowRequest::runningMicros)
                .reversed();
        List<SlowRequest> sorted = slow.stream().sorted(latestFirst).toList();
        Stream<SlowRequest> longest = sorted.stream()
                .skip(rows - rows / 2)
                .sorted(Comparator.comparingLong(SlowRequest::runningMicros)
                        .thenComparingLong(SlowRequest::micros)
                        .reversed())
                .limit(rows / 2);
        return Stream.concat(sorted.stream().limit(rows - rows / 2), longest)
                .sorted(latestFirst)
                .toList();
    }

    private static <T> List<T> top(List<T> all, Comparator<T> order, Query query) {
        return all.stream().sorted(order.reversed()).limit(query.rows()).toList();
    }

    /** Who a client is. The name and the user are empty while it has none. */
    public record Who(long id, String name, String user, String address) {}

    /**
     * A connected client.
     *
     * @param perSecond commands, over the last two to four seconds
     */
    public record Client(
            String pool,
            long id,
            String address,
            String name,
            String user,
            String library,
            int db,
            int protocol,
            String state,
            long ageSeconds,
            long idleSeconds,
            long commands,
            double perSecond,
            long errors,
            long bufferBytes,
            String lastCommand) {}

    /**
     * A request that passed slow-threshold. A request is one command, or the commands that a client pipelined.
     *
     * @param micros from the proxy's read to the reply, or to giving up
     * @param command the costliest of its commands
     * @param key that command's first key; empty if it has none
     * @param role "running" for the likely cause of the delay, "waiting" for one that was held up
     * @param runningMicros the part of its time in which Redis was probably running it
     * @param others how many more requests waited in the same delay, with no row of their own
     * @param outcome "answered", "lost" if its reply never came, or "unsent" if it never reached Redis
     */
    public record SlowRequest(
            String pool,
            long epochMillis,
            long micros,
            String command,
            int commands,
            String key,
            String role,
            long runningMicros,
            long others,
            String outcome,
            long clientId,
            String clientName,
            String user,
            String address) {}

    /**
     * A key, with its recent commands per second as estimated from samples.
     *
     * @param clients up to three that use it most, each by its name or else its address
     */
    public record HotKey(String pool, int db, String key, long perSecond, List<String> clients) {}

    /**
     * A key that blocking commands wait on, or have named within the last minute.
     *
     * @param length its elements, or -1 if Redis did not say
     */
    public record Queue(
            String pool, int db, String key, int waiters, long longestWaitMillis, long served, long length) {
        /** A row whose pool is filled in later, by {@link #in}. */
        public Queue(int db, String key, int waiters, long longestWaitMillis, long served, long length) {
            this("", db, key, waiters, longestWaitMillis, served, length);
        }

        public Queue in(String poolName) {
            return new Queue(poolName, db, key, waiters, longestWaitMillis, served, length);
        }
    }

    /** The clients of one user, or of one name. */
    public record Group(String pool, String name, Snapshot.Use use) {}

    /**
     * Large replies to one command and key, from clients of one name.
     *
     * @param bytes the largest
     * @param commands how many were pipelined in the request that got the largest
     * @param client the latest to get one
     */
    public record LargeReply(
            String pool,
            long epochMillis,
            long bytes,
            long times,
            String command,
            int commands,
            String key,
            Who client) {}
}
