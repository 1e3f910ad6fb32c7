package io.respool.transaction;

import io.respool.command.Keys;
import io.respool.feature.Statement;
import io.respool.resp.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** Which transactions may share one MULTI with other clients'. */
final class Sharing {
    private static final int LARGEST_BYTES = 2048;
    private static final int MOST_WATCHED_KEYS = 16;

    /** Writes that touch only the keys they name and have a short reply, so that they cannot harm those who share their MULTI. */
    private static final Set<String> SHAREABLE = Set.of(
            ("set setex psetex setnx mset append setbit incr decr incrby decrby incrbyfloat del unlink expire pexpire expireat"
                            + " pexpireat persist hset hmset hsetnx hdel hincrby hincrbyfloat lpush rpush lset lrem ltrim sadd srem smove"
                            + " zadd zrem zincrby xadd xack")
                    .split(" ", -1));

    private Sharing() {}

    /** The keys that the transaction writes, if it may share; otherwise none. */
    static List<String> keysWritten(List<Statement> statements, int watchedKeys) {
        List<String> keys = new ArrayList<>();
        long bytes = 0;
        for (Statement entry : statements) {
            bytes += entry.request().bytes().length;
            if (bytes > LARGEST_BYTES || !SHAREABLE.contains(entry.command().name()) || returnsValue(entry)) {
                return List.of();
            }
            keys.addAll(Keys.of(entry.command(), entry.request()));
        }
        return watchedKeys <= MOST_WATCHED_KEYS ? keys : List.of();
    }

    private static boolean returnsValue(Statement entry) {
        Request request = entry.request();
        return entry.command().is("set")
                && IntStream.range(3, request.size())
                        .anyMatch(at -> request.keyword(at).equals("get"));
    }
}
