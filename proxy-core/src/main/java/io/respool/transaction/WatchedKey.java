package io.respool.transaction;

import io.respool.link.Credentials;
import io.respool.link.Session;
import io.respool.resp.Resp;
import io.respool.tracking.KeyTracker;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A watched key, with the user and database of its WATCH. */
record WatchedKey(Credentials user, int db, String name) {
    /** What a watched key costs beside its name, with its entries in {@link VirtualWatches}. */
    private static final int ENTRY_BYTES = 400;

    long cost() {
        return (long) ENTRY_BYTES + name.length();
    }

    @Override
    public int hashCode() {
        return name.hashCode() + db;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof WatchedKey that && name.equals(that.name) && db == that.db && user.equals(that.user);
    }

    /** The commands that watch these keys on a link in that session, and leave it in that session. */
    static List<byte[]> watchCommands(Collection<WatchedKey> keys, Session session) {
        Map<Session, List<String>> groups = new LinkedHashMap<>();
        for (WatchedKey key : keys) {
            groups.computeIfAbsent(
                            new Session(key.user, key.db, session.protocol(), session.noTouch()),
                            unused -> new ArrayList<>())
                    .add(key.name);
        }
        List<byte[]> commands = new ArrayList<>();
        groups.forEach((then, names) -> {
            commands.addAll(change(session, then));
            KeyTracker.inChunks(names).forEach(chunk -> commands.add(Resp.command("WATCH", chunk)));
            commands.addAll(change(then, session));
        });
        return commands;
    }

    /** Whether it is watched as another user, or in another database, than that session's. */
    boolean isOutside(Session session) {
        return db != session.db() || !user.sameAs(session.credentials());
    }

    /** The commands that give a link another user and database. On some servers AUTH selects database 0. */
    static List<byte[]> change(Session from, Session to) {
        List<byte[]> commands = new ArrayList<>();
        if (!to.credentials().sameAs(from.credentials())) {
            commands.add(to.credentials().auth());
        }
        if (to.db() != from.db() || (to.db() != 0 && !commands.isEmpty())) {
            commands.add(Resp.select(to.db()));
        }
        return commands;
    }
}
