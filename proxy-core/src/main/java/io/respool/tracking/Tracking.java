package io.respool.tracking;

import io.respool.auth.Login;
import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Keys;
import io.respool.feature.Caller;
import io.respool.feature.ClientPart;
import io.respool.feature.Deployment;
import io.respool.feature.Statement;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One client's CLIENT TRACKING: its {@link Mode}, what it listens for, and the invalidations that it is sent. Confined to
 * its client's loop.
 */
public final class Tracking implements ClientPart {
    /** What a prefix costs beside its text, in the tables of its loop and of the pool. */
    private static final int PREFIX_BYTES = 400;

    /** Past this, the invalidations that are kept back are replaced by one flush. */
    private static final int MOST_DEFERRED_BYTES = 256 * 1024;

    /** What the table of keys holds in a client's place, so that it does not keep a closed client alive. */
    static final class Cache {
        private @Nullable Tracking owner;

        void invalidate(String key) {
            if (owner != null) {
                owner.invalidate(List.of(key));
            }
        }
    }

    final Caller client;
    final Deployment deployment;
    final Caching caching;
    final TrackedKeys table;
    private final TrackedReads reads;
    private final Set<String> prefixes = new HashSet<>();
    private Consumer<List<String>> beforeInvalidation = keys -> {};
    private Mode mode = Mode.OFF;
    private @Nullable Cache cache;
    private @Nullable OwnWrites ownWrites;

    /** The invalidations that wait for the current command's reply, an empty one being a flush; null if none need wait. */
    private @Nullable List<List<String>> deferred;

    private long deferredBytes;
    private boolean redirectBroken;

    Tracking(Caller client, Deployment deployment, Caching caching, TrackedKeys table) {
        this.deployment = deployment;
        this.client = client;
        this.caching = caching;
        this.table = table;
        reads = new TrackedReads(client, this);
    }

    @Override
    public boolean seesEveryCommand() {
        return mode.isOn();
    }

    @Override
    public boolean joinsDeferred(Command command, Request request) {
        return reads.gathers(command);
    }

    @Override
    public boolean answerDeferred() {
        return reads.send();
    }

    @Override
    public boolean takesForwarded(Command command, Request request) {
        return reads.holds(command, request);
    }

    /** CLIENT CACHING holds for the next command or transaction, not counting other CLIENT subcommands. */
    @Override
    public void executed(Command command) {
        if (!client.state().inTransaction()
                && !client.state().inExec
                && !command.name().startsWith("client")) {
            usedCaching();
        }
    }

    void usedCaching() {
        mode = mode.afterCommand();
    }

    @Override
    public String flags() {
        return (mode.isOn() ? "t" : "") + (redirectBroken ? "R" : "") + (mode.has("bcast") ? "B" : "");
    }

    @Override
    public void end(Runnable done) {
        moveTo(Mode.OFF);
        endDeferral();
        done.run();
    }

    /** Sets who is shown the keys of each invalidation just before it is sent. */
    public void beforeInvalidation(Consumer<List<String>> listener) {
        beforeInvalidation = listener;
    }

    Mode mode() {
        return mode;
    }

    void command(Request request) {
        switch (request.keyword(1)) {
            case "tracking" -> client.sequence().afterReplies(() -> set(request));
            case "caching" -> {
                mode = mode.afterCaching(request);
                client.reply(Resp.OK);
            }
            case "getredir" -> client.reply(Resp.integer(mode.redirect()));
            default -> client.reply(mode.info(redirectBroken, client.state().protocol));
        }
    }

    private Mode afterTracking(Mode from, Request request) {
        Mode next = from.afterTracking(request, id -> deployment.peers().find(id) != null);
        if (next.isOn()) {
            caching.refusal().ifPresent(cause -> {
                throw CommandException.own(cause);
            });
        }
        return next;
    }

    private void set(Request request) {
        Mode next = afterTracking(mode, request);
        if (client.state().inExec) {
            // Before EXEC was sent, the proxy began to listen for the mode in which the transaction ends.
            moveTo(next);
            client.reply(Resp.OK);
            return;
        }
        listen(next, error -> {
            moveTo(error.isEmpty() ? next : mode);
            client.reply(error.map(failure -> Resp.ownError("cannot start tracking: " + failure.text()))
                    .orElse(Resp.OK));
            endDeferral();
        });
    }

    private void moveTo(Mode next) {
        assert client.loop().isCurrent();
        mode = next;
        client.state().trackingRedirect = next.redirect();
        redirectBroken = false;
    }

    /** Listens for what that mode needs too, and keeps invalidations back until {@link #endDeferral}. It may suspend the client. */
    void listen(Mode next, Consumer<Optional<Reply>> callback) {
        deferred = new ArrayList<>();
        if (next.isOn() && cache == null) {
            cache = new Cache();
            cache.owner = this;
            table.add(this);
            caching.start(client.sequence().await(() -> follow(next, callback)));
        } else {
            follow(next, callback);
        }
    }

    private void follow(Mode next, Consumer<Optional<Reply>> callback) {
        List<String> fresh = next.prefixes().stream()
                .filter(prefix -> !prefixes.contains(prefix))
                .toList();
        if (fresh.isEmpty()) {
            callback.accept(Optional.empty());
            return;
        }
        prefixes.addAll(fresh);
        client.account().charge(cost(fresh));
        caching.prefixes.acquire(fresh, client.sequence().await(error -> {
            fresh.forEach(prefix -> table.addPrefix(prefix, this));
            callback.accept(error);
        }));
    }

    /** Stops listening for what its mode does not need, and sends the invalidations that were kept back. */
    void endDeferral() {
        List<List<String>> kept = deferred == null ? List.of() : deferred;
        deferred = null;
        deferredBytes = 0;
        if (prefixes.size() > mode.prefixes().size() || !prefixes.containsAll(mode.prefixes())) {
            Set<String> needed = Set.copyOf(mode.prefixes());
            List<String> unused =
                    prefixes.stream().filter(prefix -> !needed.contains(prefix)).toList();
            unused.forEach(prefixes::remove);
            unused.forEach(prefix -> table.removePrefix(prefix, this));
            client.account().release(cost(unused));
            caching.prefixes.release(unused);
        }
        if (mode.isOn()) {
            kept.forEach(this::send);
        } else if (cache != null) {
            cache.owner = null;
            cache = null;
            ownWrites = null;
            table.remove(this);
        }
    }

    private static long cost(List<String> texts) {
        return texts.stream()
                .mapToLong(text -> PREFIX_BYTES + 2L * text.length())
                .sum();
    }

    /** Works out what a transaction will read and turn on, each command at its place. Null if tracking has no part in it. */
    public @Nullable TrackedUnit beginTransaction(List<Statement> statements) {
        Mode ahead = mode;
        boolean concerned = mode.isOn();
        List<Statement> tracked = new ArrayList<>();
        for (Statement statement : statements) {
            try {
                if (statement.command().is("client|tracking")) {
                    concerned = true;
                    ahead = afterTracking(ahead, statement.request());
                } else if (statement.command().is("client|caching")) {
                    ahead = ahead.afterCaching(statement.request());
                } else if (ahead.tracks(statement.command())) {
                    tracked.add(statement);
                }
            } catch (CommandException e) {
                // The command will throw the same error at EXEC, so it does not change the mode.
            }
        }
        return concerned ? new TrackedUnit(this, ahead, tracked, new OwnWrites(this, statements)) : null;
    }

    /** The keys that these commands may bring into the client's cache. */
    public List<String> keysRead(List<Statement> commands) {
        List<String> keys = new ArrayList<>();
        for (Statement entry : commands) {
            if (mode.tracks(entry.command())) {
                keys.addAll(Keys.of(entry.command(), entry.request()));
            }
        }
        return keys;
    }

    /** Those of the keys that it has cached, and that are armed. */
    List<String> cached(List<String> keys) {
        Cache own = cache;
        return own == null
                ? List.of()
                : keys.stream().filter(key -> table.isCached(key, own)).toList();
    }

    /** Runs the step once Redis has been asked to report changes to these keys. It may suspend the client. */
    void arm(List<String> keys, Runnable step) {
        List<String> unarmed =
                keys.stream().filter(key -> !table.isArmed(key)).distinct().toList();
        if (unarmed.isEmpty()) {
            step.run();
        } else {
            caching.arm(
                    unarmed,
                    armed -> client.loop().execute(() -> table.armed(armed)),
                    client.sequence().await(step));
        }
    }

    /** Notes the keys of a read that is being sent. Those that are no longer armed are invalidated at once. */
    void remember(List<String> keys) {
        for (String key : keys) {
            if (cache != null && !table.rememberArmed(key, cache)) {
                invalidate(List.of(key));
            }
        }
        table.trim();
    }

    /** Notes the keys of reads that their data link tracks. If they may be unnamed, any report of a link is passed on. */
    void rememberOnLink(List<String> keys, boolean readsUnnamed) {
        if (cache != null) {
            table.rememberOnLink(keys, cache, readsUnnamed ? this : null);
        }
    }

    /**
     * A read of these keys has its reply. If it was redirected, it may come from a node on which they are not armed:
     * arming goes by name, and succeeds on the old node while that has a key of the name in another database.
     */
    void answered(List<String> keys) {
        if (client.sending().wasRedirected()) {
            invalidate(cached(keys));
        }
    }

    /** Takes the report of a key that one of its scripts may have read. A restricted user is not told the name, and false is returned. */
    boolean invalidateUnnamed(String key, Collection<Cache> told) {
        Login login = client.state().login;
        boolean named = login != null && login.credentials().isUnrestricted();
        if (cache != null && told.contains(cache)) {
            return true;
        } else if (named) {
            invalidate(List.of(key));
        } else {
            flush();
        }
        return named;
    }

    /** Notes writes that are being sent, for NOLOOP. {@link #written} must follow. */
    void writing(Mode during, OwnWrites writes) {
        ownWrites = during.has("noloop") && !writes.isEmpty() ? writes : null;
    }

    /** The writes have been answered, and their invalidations have come. */
    void written() {
        OwnWrites writes = ownWrites;
        if (writes != null) {
            writes.settle(stale -> {
                ownWrites = null;
                invalidate(stale);
            });
        }
    }

    public void invalidate(List<String> all) {
        List<String> keys = ownWrites == null ? all : ownWrites.filter(all);
        if (!keys.isEmpty()) {
            beforeInvalidation.accept(keys);
            send(keys);
        }
    }

    void flush() {
        send(List.of());
    }

    /** Sends an invalidation of those keys, or of all if there are none, behind the replies that are owed now. */
    private void send(List<String> keys) {
        long redirect = mode.redirect();
        if (deferred != null) {
            deferredBytes += PREFIX_BYTES + cost(keys);
            if (deferredBytes > MOST_DEFERRED_BYTES) {
                deferred.clear();
            }
            deferred.add(deferredBytes > MOST_DEFERRED_BYTES ? List.of() : keys);
        } else if (redirect <= 0 || redirect == client.id()) {
            deliver(client, keys, redirect > 0);
        } else {
            long bytes = cost(keys);
            client.account().charge(bytes);
            client.replies().afterOwed(() -> {
                client.account().release(bytes);
                redirect(redirect, keys);
            });
        }
    }

    private void redirect(long id, List<String> keys) {
        Caller target = deployment.peers().find(id);
        if (target != null) {
            target.loop().execute(() -> deliver(target, keys, true));
        } else if (mode.isOn()) {
            redirectBroken = true;
            if (client.state().protocol == 3) {
                client.replies().push(Resp.push(List.of(Resp.bulk("tracking-redir-broken"), Resp.integer(id)), 3));
            }
        }
    }

    private static void deliver(Caller target, List<String> keys, boolean redirected) {
        int protocol = target.state().protocol;
        byte[] payload = keys.isEmpty() ? Resp.nullBulk(protocol) : Resp.array(Resp.bulks(keys));
        if (protocol == 3) {
            target.replies().push(Resp.push(List.of(Resp.bulk("invalidate"), payload), protocol));
        } else if (redirected && target.state().isSubscribed()) {
            target.replies()
                    .push(Resp.push(
                            List.of(Resp.bulk("message"), Resp.bulk("__redis__:invalidate"), payload), protocol));
        }
    }
}
