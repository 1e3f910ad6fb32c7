package io.respool.cache;

import io.respool.feature.ClientState;
import io.respool.feature.Statement;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One command of a client's that the cache may answer. An MGET needs an entry for each key, and any other read needs one. */
final class Read {
    final Statement statement;
    final List<String> keys;

    /** What was last found for each name. */
    final @Nullable Entry[] entries;

    /** Whether it has had to wait for a fill. */
    boolean missed;

    private final List<Name> names;

    Read(Statement statement, List<String> keys, ClientState state) {
        this.statement = statement;
        this.keys = keys;
        names = isSplit()
                ? keys.stream()
                        .map(key -> new Name(state.db, state.protocol, Resp.command("MGET", key)))
                        .toList()
                : List.of(new Name(state.db, state.protocol, statement.request().bytes()));
        entries = new Entry[names.size()];
    }

    private boolean isSplit() {
        return keys.size() > 1 && statement.command().is("mget");
    }

    Name name(int index) {
        return names.get(index);
    }

    List<String> keysOf(int index) {
        return isSplit() ? List.of(keys.get(index)) : keys;
    }

    Entry entry(int index) {
        return Objects.requireNonNull(entries[index]);
    }

    boolean hasEntries() {
        for (Entry entry : entries) {
            if (entry == null) {
                return false;
            }
        }
        return true;
    }

    boolean isCurrent(long now) {
        for (Entry entry : entries) {
            if (entry == null || !entry.isCurrent(now)) {
                return false;
            }
        }
        return true;
    }

    /** Whether its one entry was read from Redis after that time, and so answers it whatever has happened since. */
    boolean wasReadAfter(long nanos) {
        Entry entry = entries[0];
        return entries.length == 1 && entry != null && entry.reply != null && entry.readAfterNanos - nanos >= 0;
    }

    byte[] reply() {
        return isSplit()
                ? Resp.array(IntStream.range(0, entries.length)
                        .mapToObj(i -> Reply.of(reply(i)).elements().get(0).bytes())
                        .toList())
                : reply(0);
    }

    private byte[] reply(int index) {
        return Objects.requireNonNull(entry(index).reply);
    }
}
