package io.respool.transaction;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** Which transactions may share one MULTI with other clients'. */
final class Sharing {
    private static final int LARGEST_BYTES = 2048;
    private static final int MOST_WATCHED_KEYS = 16;

    /** Writes that touch only the keys they name, so that they cannot harm those who share their MULTI. */
    private static final Set<String> SHAREABLE = Set.of(
            ("set setex psetex setnx mset append setbit incr decr incrby decrby incrbyfloat del unlink expire pexpire expireat"
                            + " pexpireat persist hset hmset hsetnx hdel hincrby hincrbyfloat lpush rpush lset lrem ltrim sadd srem smove"
                            + " zadd zrem zincrby xadd xack")
                    .split(" ", -1));

    private Sharing() {}

    /** The keys that the transaction touches, if it may share; otherwise none. */
    static List<String> keysTouched(List<Statement> statements, int watchedKeys) {
        List<String> keys = new ArrayList<>();
        long bytes = 0;
        for (Statement entry : statements) {
            bytes += entry.request().bytes().length;
            if (bytes > LARGEST_BYTES || !isShareable(entry.command())) {
                return List.of();
            }
            keys.addAll(Keys.of(entry.command(), entry.request()));
        }
        return watchedKeys <= MOST_WATCHED_KEYS ? keys : List.of();
    }

    private static boolean isShareable(Command command) {
        return SHAREABLE.contains(command.name()) || (command.has(Command.COALESCES) && !command.has(Command.FENCED));
    }
}
