package io.respool.transaction;

import io.respool.config.Settings;
import io.respool.feature.Caller;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Slots;
import io.respool.upstream.Credentials;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One client's watched keys, from its first WATCH to the end of the EXEC that they guard. */
final class Watching {
    /** What a watched key is taken to cost beside its name. */
    private static final int ENTRY_BYTES = 128;

    /** A watched key, with the user and database of its WATCH. */
    record Watched(Credentials user, int db, String key) {}

    private final Caller client;
    private final Watches watches;
    private Watches.@Nullable Watch watch;
    private Watches.@Nullable Watch committing;
    private Set<Watched> watched = Set.of();
    private long watchedBytes;

    Watching(Caller client, Watches watches) {
        this.client = client;
        this.watches = watches;
    }

    boolean isOn() {
        return watch != null;
    }

    Set<Watched> keys() {
        return watched;
    }

    boolean isDirty() {
        return watch != null && watch.isDirty();
    }

    void watch(List<String> keys) {
        Watches.Watch current = watch == null ? new Watches.Watch() : watch;
        watched = watch == null ? new LinkedHashSet<>() : watched;
        watch = current;
        int db = client.state().db;
        Credentials user = client.state().verified().credentials();
        List<String> fresh = keys.stream()
                .distinct()
                .filter(key -> !watched.contains(new Watched(user, db, key)))
                .toList();
        Settings settings = client.deployment().settings();
        long bytes = fresh.stream().mapToLong(key -> key.length() + ENTRY_BYTES).sum();
        boolean tooMany = watched.size() + fresh.size() > settings.get(Settings.MAX_WATCHED_KEYS);
        boolean tooLarge = client.account().held() + bytes > settings.get(Settings.CLIENT_INPUT_LIMIT);
        boolean scattered = client.deployment().upstreams().isCluster() && Slots.of(keys) == Slots.SEVERAL;
        if (tooMany || tooLarge || scattered) {
            // A client that has pipelined its EXEC behind this must not commit unguarded.
            current.spoil();
            client.reply(
                    scattered
                            ? Slots.CROSS_SLOT
                            : Resp.ownError("too many watched keys (see "
                                    + (tooMany ? "max-watched-keys)" : "client-input-limit)")));
        } else if (fresh.isEmpty()) {
            client.reply(Resp.OK);
        } else {
            fresh.forEach(key -> watched.add(new Watched(user, db, key)));
            watchedBytes += bytes;
            client.state().watchedKeys = watched.size();
            client.account().charge(bytes);
            client.afterReplies(() -> watches.watch(
                    current,
                    db,
                    fresh,
                    client.await(error -> client.reply(error.map(Reply::bytes).orElse(Resp.OK)))));
        }
    }

    void unwatch() {
        if (watch != null) {
            watches.release(watch);
            watch = null;
        }
        watched = Set.of();
        client.account().release(watchedBytes);
        watchedBytes = 0;
        client.state().watchedKeys = 0;
    }

    /** Hands the watch, if there is one, to an EXEC. It is let go by {@link #endCommit}. */
    Watches.@Nullable Watch beginCommit() {
        committing = watch;
        watch = null;
        return committing;
    }

    /** Lets go of the watch of the last EXEC. One that is still to be confirmed then aborts. */
    void endCommit() {
        if (committing != null) {
            watches.release(committing);
            committing = null;
        }
    }
}
