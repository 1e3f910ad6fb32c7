package io.respool.tracking;

import io.respool.auth.Login;
import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Keys;
import io.respool.command.Server;
import io.respool.feature.Caller;
import io.respool.feature.ClientPart;
import io.respool.feature.Statement;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One client's CLIENT TRACKING. A key is armed before it is read, so no change after the read can go unreported. If
 * that fails, or the key has changed again by the time the read is sent, an invalidation follows the reply at once.
 */
public final class Tracking implements ClientPart {
    private static final int MOST_PREFIXES = 4096;

    /** What the table of keys holds in a client's place, so that it does not keep a closed client alive. */
    static final class Cache {
        private @Nullable Tracking owner;

        void invalidate(String key) {
            if (owner != null) {
                owner.invalidate(List.of(key));
            }
        }
    }

    final Caching caching;

    private final Caller client;
    private final TrackedKeys trackedKeys;
    private final TrackedReads reads;

    private Consumer<List<String>> beforeInvalidation = keys -> {};
    private @Nullable TrackingOptions options;
    private @Nullable Cache cache;

    private @Nullable OwnWrites ownWrites;

    /** From 7.2 on Redis tracks what a script reads, declared or not, so any invalidation may be this client's. */
    private boolean readsUnnamedKeys;

    private boolean cachingSaid;
    private boolean redirectBroken;

    Tracking(Caller client, Caching caching, TrackedKeys trackedKeys) {
        this.client = client;
        this.caching = caching;
        this.trackedKeys = trackedKeys;
        reads = new TrackedReads(client, this);
    }

    @Override
    public boolean seesEveryCommand() {
        return isOn();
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

    @Override
    public void end(Runnable done) {
        turnOff();
        done.run();
    }

    /** Sets who is shown the keys of each invalidation just before it is sent. */
    public void beforeInvalidation(Consumer<List<String>> listener) {
        beforeInvalidation = listener;
    }

    boolean isOn() {
        return options != null;
    }

    private boolean has(String mode) {
        return options != null && options.has(mode);
    }

    long redirect() {
        return options == null ? -1 : options.redirect();
    }

    @Override
    public String flags() {
        return (isOn() ? "t" : "") + (redirectBroken ? "R" : "") + (has("bcast") ? "B" : "");
    }

    void command(Request request) {
        switch (request.keyword(1)) {
            case "tracking" -> client.afterReplies(() -> set(request));
            case "caching" -> caching(request.keyword(2));
            case "getredir" -> client.reply(Resp.integer(redirect()));
            default -> client.reply(info());
        }
    }

    private void set(Request request) {
        if (request.size() > 2 * MOST_PREFIXES
                || (options != null && options.prefixes().size() > MOST_PREFIXES && request.size() > 3)) {
            throw CommandException.own("a client can track at most " + MOST_PREFIXES + " prefixes");
        }
        TrackingOptions asked =
                TrackingOptions.parse(request, id -> client.deployment().peers().find(id) != null);
        if (request.keyword(2).equals("off")) {
            turnOff();
            client.reply(Resp.OK);
            return;
        }
        if (!request.keyword(2).equals("on")) {
            throw CommandException.syntax();
        }
        TrackingOptions next = asked.after(options);

        caching.refusal().ifPresent(refusal -> {
            throw new CommandException(refusal.text());
        });
        boolean startsBroadcast = options == null && next.has("bcast");
        options = next;
        client.state().trackingRedirect = next.redirect();
        redirectBroken = false;
        if (cache == null) {
            cache = new Cache();
            cache.owner = this;
            trackedKeys.add(this);
        }
        if (!startsBroadcast) {
            client.reply(Resp.OK);
            return;
        }
        Runnable release = client.pushes().hold();
        caching.addBroadcastClient(client.await(error -> {
            error.ifPresent(unused -> turnOff());
            client.reply(error.map(failure -> Resp.ownError("cannot start tracking: " + failure.text()))
                    .orElse(Resp.OK));
            release.run();
        }));
    }

    void turnOff() {
        if (has("bcast")) {
            caching.removeBroadcastClient();
        }
        if (cache != null) {
            cache.owner = null;
            cache = null;
            trackedKeys.remove(this);
        }
        options = null;
        client.state().trackingRedirect = -1;
        ownWrites = null;
        readsUnnamedKeys = false;
        cachingSaid = false;
        redirectBroken = false;
    }

    private void caching(String answer) {
        if (!isOn()) {
            throw new CommandException(
                    "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled");
        }
        if (!answer.matches("yes|no")) {
            throw CommandException.syntax();
        }
        if (!has(answer.equals("yes") ? "optin" : "optout")) {
            throw new CommandException("ERR CLIENT CACHING %s is only valid when tracking is enabled in %s mode."
                    .formatted(answer.equals("yes") ? "YES" : "NO", answer.equals("yes") ? "OPTIN" : "OPTOUT"));
        }
        cachingSaid = true;
        client.reply(Resp.OK);
    }

    /** CLIENT CACHING holds for the next command or transaction, not counting other CLIENT subcommands. */
    @Override
    public void executed(Command command) {
        cachingSaid =
                cachingSaid && (client.state().inTransaction() || command.name().startsWith("client"));
    }

    private byte[] info() {
        List<String> flags = new ArrayList<>(List.of(isOn() ? "on" : "off"));
        for (String mode : options == null ? List.<String>of() : options.modes()) {
            flags.add(mode);
            if (cachingSaid && mode.startsWith("opt")) {
                flags.add(mode.equals("optin") ? "caching-yes" : "caching-no");
            }
        }
        if (redirectBroken) {
            flags.add("broken_redirect");
        }
        int protocol = client.state().protocol;
        return Resp.map(
                List.of(
                        Resp.bulk("flags"), Resp.set(Resp.bulks(flags), protocol),
                        Resp.bulk("redirect"), Resp.integer(redirect()),
                        Resp.bulk("prefixes"),
                                Resp.array(Resp.bulks(options == null ? List.of() : options.prefixes()))),
                protocol);
    }

    public boolean tracks(Command command) {
        return isOn()
                && !has("bcast")
                && command.has(Command.READS | Command.SCRIPT)
                && (has("optin") ? cachingSaid : !cachingSaid);
    }

    /** The keys that these commands may bring into the client's cache. */
    public List<String> keysRead(List<Statement> commands) {
        return !isOn()
                ? List.of()
                : commands.stream()
                        .filter(entry -> tracks(entry.command()))
                        .flatMap(entry -> Keys.of(entry.command(), entry.request()).stream())
                        .toList();
    }

    /**
     * The commands that make a data connection track the next command or transaction, for control. Unlike arming, this
     * tracks just what is read, from the moment it is read. It cannot follow a redirect to another node.
     */
    public List<byte[]> redirection() {
        String control =
                client.deployment().router().topology().firstPrimary().control().id();
        return List.of(
                Resp.command("CLIENT", "TRACKING", "on", "OPTIN", "REDIRECT", control),
                Resp.command("CLIENT", "CACHING", "yes"));
    }

    /** Drops the replies to the {@link #redirection}. If it failed, the keys must not be cached. */
    public List<Reply> afterRedirection(List<Reply> replies, List<String> keys) {
        if (replies.get(0).isError() || replies.get(1).isError()) {
            invalidate(keys);
        }
        return replies.subList(2, replies.size());
    }

    /** Notes the keys of commands with those traits, as they are sent behind a {@link #redirection}. */
    public void rememberRedirected(List<String> keys, int traits) {
        readsUnnamedKeys |=
                (traits & Command.SCRIPT) != 0 && client.deployment().server().version() >= Server.V7_2;
        if (cache != null) {
            trackedKeys.rememberUnarmed(keys, cache, this);
        }
    }

    /** Those of the keys that it has cached, if it does not want to hear of its own writes. */
    List<String> cachedUnderNoLoop(List<String> keys) {
        return has("noloop") ? cached(keys) : List.of();
    }

    private List<String> cached(List<String> keys) {
        Cache own = cache;
        return own == null
                ? List.of()
                : keys.stream().filter(key -> trackedKeys.isCached(key, own)).toList();
    }

    /** Runs the step once Redis has been asked to report changes to these keys. */
    public void arm(List<String> keys, Runnable step) {

        List<String> unarmed = keys.stream()
                .filter(key -> !trackedKeys.isArmed(key))
                .distinct()
                .toList();
        if (unarmed.isEmpty()) {
            step.run();
        } else {
            caching.arm(unarmed, armed -> client.loop().execute(() -> trackedKeys.armed(armed)), client.await(step));
        }
    }

    /** Notes the keys of a read that has just been sent. */
    public void remember(List<String> keys) {
        for (String key : keys) {
            if (cache != null && !trackedKeys.remember(key, cache)) {
                invalidate(List.of(key));
            }
        }
        trackedKeys.trim();
    }

    /**
     * A read of these keys has its reply. If it was redirected, it may come from a node on which they are not armed:
     * arming goes by name, and succeeds on the old node while that has a key of the name in another database.
     */
    public void answered(List<String> keys) {
        if (client.wasRedirected()) {
            invalidate(cached(keys));
        }
    }

    /** Takes the invalidation of a key that it may have read unseen. A restricted user is not told the name. */
    void invalidateUnlessAmong(Set<Cache> readers, String key) {
        if (!readsUnnamedKeys || (cache != null && readers.contains(cache))) {
            return;
        }
        Login login = client.state().login;
        if (login != null && login.credentials().isUnrestricted()) {
            invalidate(List.of(key));
        } else {
            readsUnnamedKeys = false;
            flush();
        }
    }

    void broadcast(List<String> keys) {
        for (String prefix : options == null ? List.<String>of() : options.prefixes()) {
            invalidate(keys.stream().filter(key -> key.startsWith(prefix)).toList());
        }
    }

    /** Notes writes that are being sent. {@link #written} must follow. */
    public void writing(List<Statement> statements) {
        writing(new OwnWrites(client, caching, statements));
    }

    void writing(OwnWrites writes) {
        ownWrites = has("noloop") ? writes : null;
    }

    /** The writes have been answered, and their invalidations have come. */
    public void written() {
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
            send(Resp.array(Resp.bulks(keys)));
        }
    }

    void flush() {
        send(null);
    }

    /** Sends an invalidation of those keys, or of all if null, behind the replies that are owed now. */
    private void send(byte @Nullable [] keys) {
        long redirect = redirect();
        if (redirect <= 0 || redirect == client.id()) {
            deliver(client, keys, redirect > 0);
            return;
        }
        client.pushes().afterOwed(() -> {
            Caller target = client.deployment().peers().find(redirect);
            if (target != null) {
                target.loop().execute(() -> deliver(target, keys, true));
            } else if (isOn()) {
                redirectBroken = true;
                if (client.state().protocol == 3) {
                    client.pushes()
                            .push(Resp.push(List.of(Resp.bulk("tracking-redir-broken"), Resp.integer(redirect)), 3));
                }
            }
        });
    }

    private static void deliver(Caller target, byte @Nullable [] keys, boolean redirected) {
        int protocol = target.state().protocol;
        byte[] payload = keys == null ? Resp.nullBulk(protocol) : keys;
        if (protocol == 3) {
            target.pushes().push(Resp.push(List.of(Resp.bulk("invalidate"), payload), protocol));
        } else if (redirected && target.state().isSubscribed()) {
            target.pushes()
                    .push(Resp.push(
                            List.of(Resp.bulk("message"), Resp.bulk("__redis__:invalidate"), payload), protocol));
        }
    }
}
