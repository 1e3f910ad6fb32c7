package io.respool.transaction;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Statement;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Which transactions may share one MULTI with other clients'. */
final class Sharing {
    private static final int MOST_SHARED = 256;
    private static final int LARGEST_BYTES = 2048;
    private static final int MOST_WATCHED_KEYS = 16;

    /** Writes that touch only the keys they name, so that they cannot harm those who share their MULTI. */
    private static final Set<String> SHAREABLE = Set.of(
            ("set setex psetex setnx mset append setbit incr decr incrby decrby incrbyfloat del unlink expire pexpire expireat"
                            + " pexpireat persist hset hmset hsetnx hdel hincrby hincrbyfloat lpush rpush lset lrem ltrim sadd srem smove"
                            + " zadd zrem zincrby xadd xack")
                    .split(" ", -1));

    /** A transaction that waits for a lease. */
    interface Candidate {
        boolean mustAbort();

        Collection<WatchedKey> keysToWatch();

        /** The keys that it touches, if it may share a MULTI; otherwise none. */
        List<String> keysIfShared();
    }

    private Sharing() {}

    /**
     * Takes the members of the next commit out of the line, and moves those that must abort to the other list. It looks
     * only at the front, so that a commit costs no more when many wait.
     */
    static <T extends Candidate> List<T> takeMembers(Deque<T> waiting, List<T> aborted) {
        List<T> members = new ArrayList<>();
        Deque<T> passedOver = new ArrayDeque<>();
        Set<String> touched = new HashSet<>();
        while (!waiting.isEmpty()
                && (members.isEmpty() || !touched.isEmpty())
                && members.size() + passedOver.size() < MOST_SHARED) {
            T next = waiting.remove();
            if (next.mustAbort()) {
                aborted.add(next);
            } else if (members.isEmpty() || mayJoin(next, touched)) {
                members.add(next);
                touched.addAll(next.keysIfShared());
            } else {
                passedOver.push(next);
            }
        }
        passedOver.forEach(waiting::addFirst);
        return members;
    }

    /** It runs after the members, so none of their commands may touch a key that it watches. */
    private static boolean mayJoin(Candidate candidate, Set<String> touched) {
        for (WatchedKey key : candidate.keysToWatch()) {
            if (touched.contains(key.name())) {
                return false;
            }
        }
        return !candidate.keysIfShared().isEmpty();
    }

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
