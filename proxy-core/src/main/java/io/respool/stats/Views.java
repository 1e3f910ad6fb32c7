package io.respool.stats;

import java.util.List;

/**
 * Who is using the proxy. Names and keys are clients' own text, cut short and with bytes outside printable ASCII
 * written as \xHH; they still need escaping wherever they are shown. No values.
 *
 * @param clients the busiest first
 * @param slow the latest first
 * @param hotKeys the hottest first
 * @param queues those with most waiters first
 */
public record Views(List<Client> clients, List<SlowRequest> slow, List<HotKey> hotKeys, List<Queue> queues) {

    /** A connected client. */
    public record Client(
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
            long bufferBytes,
            String lastCommand) {}

    /** A slow read from one client: its first command, and how many were pipelined in it. */
    public record SlowRequest(
            long epochMillis, long micros, String command, int commands, long clientId, String clientName) {}

    /** A key, with its recent commands per second as estimated from samples. */
    public record HotKey(int db, String key, long perSecond) {}

    /** A key that clients block on, now or within the last minute. */
    public record Queue(int db, String key, int waiters, long longestWaitMillis, long served) {}
}
