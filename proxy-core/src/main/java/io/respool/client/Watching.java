package io.respool.client;

import io.respool.config.Settings;
import io.respool.push.Watches;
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

    private final Client client;
    private Watches.@Nullable Watch watch;
    private Watches.@Nullable Watch committing;
    private Set<Watched> watched = Set.of();
    private long watchedBytes;

    Watching(Client client) {
        this.client = client;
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
        int db = client.identity.db;
        Credentials user = client.identity.verified().credentials();
        List<String> fresh = keys.stream()
                .distinct()
                .filter(key -> !watched.contains(new Watched(user, db, key)))
                .toList();
        Settings settings = client.services.upstreams().settings();
        long bytes = fresh.stream().mapToLong(key -> key.length() + ENTRY_BYTES).sum();
        boolean tooMany = watched.size() + fresh.size() > settings.get(Settings.MAX_WATCHED_KEYS);
        boolean tooLarge = client.holdState(0) + bytes > settings.get(Settings.CLIENT_INPUT_LIMIT);
        boolean scattered = client.services.upstreams().isCluster() && Slots.of(keys) == Slots.SEVERAL;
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
            client.holdState(bytes);
            client.afterReplies(() -> client.services
                    .hub()
                    .watches
                    .watch(
                            current,
                            db,
                            fresh,
                            client.await(error ->
                                    client.reply(error.map(Reply::bytes).orElse(Resp.OK)))));
        }
    }

    void unwatch() {
        if (watch != null) {
            client.services.hub().watches.release(watch);
            watch = null;
        }
        watched = Set.of();
        client.holdState(-watchedBytes);
        watchedBytes = 0;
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
            client.services.hub().watches.release(committing);
            committing = null;
        }
    }
}
