package io.respool.auth;

import io.respool.config.Settings;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.link.Credentials;
import io.respool.net.Countdown;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.node.Control;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A pool's logins. Redis verifies every password, and each login is checked again for as long as it has clients. The
 * <em>guest</em> is the login of clients that give no password. Any thread may call it; its state and its callbacks are
 * on the home loop.
 */
public final class Logins {
    private static final long SECOND_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long UNUSED_NANOS = TimeUnit.SECONDS.toNanos(30);

    /** A login that has no clients is not checked. After this long it takes none until Redis has been asked again. */
    private static final long STALE_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** With this delay on each refusal, and so few new passwords tried at once, a flood of them costs little. */
    private static final long REFUSAL_DELAY_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private static final int STRANGERS_AT_ONCE = 64;

    /** Past this many, unused logins are forgotten sooner: a user that needs no password accepts any number. */
    private static final int MANY_LOGINS = 1024;

    /** The login, or else the error that the client gets. */
    public record Verdict(@Nullable Login login, Reply reply) {}

    private final Router router;
    private final Upstreams upstreams;
    private final Loop home;
    private final LoginChecks checks;
    private final Map<String, Login> logins = new HashMap<>();
    private final Map<String, Quota> quotas = new HashMap<>();
    private final ArrayDeque<Runnable> strangers = new ArrayDeque<>();
    private final List<Consumer<Verdict>> awaitingGuest = new ArrayList<>();
    /** How many checks of every login are under way. Meanwhile no right is taken for granted. */
    private final AtomicInteger doubts = new AtomicInteger();

    private Consumer<Login> changeListener = login -> {};
    private int strangersAsked;
    private volatile @Nullable Login guest;
    private volatile boolean passwordNeeded;
    private final Deadline guestChecked;

    public Logins(Router router) {
        this.router = router;
        upstreams = router.upstreams();
        home = upstreams.homeLoop();
        checks = new LoginChecks(router, this::revoke, login -> changeListener.accept(login));
        guestChecked = new Deadline(home);
        home.execute(() -> home.startTicking(this::tick));
    }

    /** Sets who is told that a login was revoked, or that its rights may have changed. */
    public void onChange(Consumer<Login> listener) {
        changeListener = listener;
    }

    /** The guest; null if there is none, or if Redis must be asked first, by {@link #findGuest}. */
    public @Nullable Login guest() {
        Login found = lastGuest();
        return found != null && !found.hasClients() && isStale(found) && canAsk() ? null : found;
    }

    /** Whether clients were last found to need no password. If that was long ago, Redis is asked again for next time. */
    public boolean admitsGuests() {
        Login found = lastGuest();
        if (found != null && guest() == null) {
            findGuest(verdict -> {});
        }
        return found != null;
    }

    private @Nullable Login lastGuest() {
        Login found = guest;
        // After a reload changes the credentials, the old guest login is not used, even before the new one is verified.
        return found != null && found.credentials().sameAs(guestCredentials()) ? found : null;
    }

    private boolean isStale(Login login) {
        return home.nanos() - login.checkedNanos > STALE_NANOS;
    }

    /** If not, a client's commands wait for a new link, whose own login then shows whether a password is needed. */
    private boolean canAsk() {
        return router.isKnown() && router.topology().firstPrimary().control().isUp();
    }

    /** Whether clients were last found to need a password. */
    public boolean isPasswordNeeded() {
        return passwordNeeded;
    }

    /** Whether that finding is recent enough to refuse a client on. */
    public boolean isPasswordSurelyNeeded() {
        return passwordNeeded && guestChecked.isPending();
    }

    /** Finds out whether clients need a password. The verdict's reply is a passing error if Redis could not say. */
    public void findGuest(Consumer<Verdict> callback) {
        home.execute(() -> {
            awaitingGuest.add(callback);
            if (awaitingGuest.size() == 1) {
                Credentials credentials = guestCredentials();
                ask(credentials.key(), credentials, false, this::guestFound);
            }
        });
    }

    private Credentials guestCredentials() {
        return upstreams.settings().get(Settings.LEND_CREDENTIALS)
                ? upstreams.configuredCredentials()
                : Credentials.anonymous();
    }

    private void guestFound(Verdict verdict) {
        if (!verdict.reply().isPassingError()) {
            setGuest(verdict.login());
            guestChecked.set(SECOND_NANOS);
        }
        List<Consumer<Verdict>> callbacks = List.copyOf(awaitingGuest);
        awaitingGuest.clear();
        callbacks.forEach(callback -> callback.accept(verdict));
    }

    private void setGuest(@Nullable Login login) {
        Login old = guest;
        guest = login;
        passwordNeeded = login == null;
        if (old != null && old != login) {
            changeListener.accept(old);
        }
    }

    /** Takes note of a control connection that has just logged in. Call it on the home loop. */
    public void connected(Node node) {
        assert home.isCurrent();
        if (node.role() == Endpoint.Role.SEED || (guest != null && guest.hasClients())) {
            return;
        }
        if (guest != null
                || node.control().wasOpenToAnonymous()
                || upstreams.settings().get(Settings.LEND_CREDENTIALS)) {
            findGuest(verdict -> {});
        } else {
            passwordNeeded = true;
        }
    }

    /** Follows a reload. Call it on the home loop. */
    public void reconfigure() {
        assert home.isCurrent();
        quotas.values().forEach(quota -> quota.apply(upstreams.settings(), home.nanos()));
        if (!upstreams.settings().get(Settings.TOKEN_LOGINS)) {
            // It is not known which clients of a login by tokens gave one that is still valid, so all go.
            logins.values().stream()
                    .filter(login -> login.tokens != null)
                    .toList()
                    .forEach(this::revoke);
        }
        Login current = guest;
        if (current == null
                ? upstreams.settings().get(Settings.LEND_CREDENTIALS)
                : !current.credentials().sameAs(guestCredentials())) {
            guestChecked.clear();
            findGuest(verdict -> {});
        }
    }

    /** Verifies a password; with no user, as the AUTH of one argument does. */
    public void verify(@Nullable String user, String password, Consumer<Verdict> callback) {
        home.execute(() -> {
            Login last = lastGuest();
            if (last != null && !last.hasClients() && isStale(last)) {
                // Whether this client is let in from another host depends on whether a password is needed.
                findGuest(verdict -> verifyNow(user, password, callback));
            } else {
                verifyNow(user, password, callback);
            }
        });
    }

    private void verifyNow(@Nullable String user, String password, Consumer<Verdict> callback) {
        Credentials credentials = new Credentials(user == null ? Credentials.DEFAULT_USER : user, password);
        String key = upstreams.settings().get(Settings.TOKEN_LOGINS) ? "user " + credentials.user() : credentials.key();
        Login known = logins.get(key);
        if (known != null && (known.tokens == null || known.tokens.contains(credentials))) {
            ask(key, credentials, user == null, callback);
            return;
        }
        strangers.add(() -> ask(key, credentials, user == null, verdict -> {
            strangersAsked--;
            askStrangers();
            home.after(verdict.login() == null ? REFUSAL_DELAY_NANOS : 0, () -> callback.accept(verdict));
        }));
        askStrangers();
    }

    private void askStrangers() {
        for (Runnable next; strangersAsked < STRANGERS_AT_ONCE && (next = strangers.poll()) != null; ) {
            strangersAsked++;
            next.run();
        }
    }

    /** A command to run behind an AUTH. Its reply becomes the AUTH's error if there is one. */
    static byte[] proof(Router router) {
        return router.isKnown() ? router.topology().firstPrimary().quirks().noOp() : Resp.command("PING");
    }

    /** Whether the reply to a {@link #proof} shows that the AUTH before it succeeded, though it may itself be refused. */
    private static boolean proves(Reply reply) {
        return reply.isAggregate()
                || reply.text().equals("PONG")
                || reply.text().equals("OK")
                || (reply.isAnswered()
                        && (reply.isError("NOPERM") || reply.isError("MISCONF") || reply.isPassingError()));
    }

    private void ask(String key, Credentials credentials, boolean oneArgument, Consumer<Verdict> callback) {
        // Where no password is needed, any is accepted, except in the form with one argument.
        byte[] proof = oneArgument && !passwordNeeded ? credentials.authAsDefault() : proof(router);
        router.askAs(credentials, List.of(proof), List.of(), replies -> {
            Reply reply = replies.get(0);
            Login known = logins.get(key);
            if (proves(reply)) {
                Login login = known != null ? known : create(key, credentials);
                if (login.tokens != null) {
                    login.tokens.add(credentials);
                }
                accept(login, known == null, () -> callback.accept(new Verdict(login, Reply.of(Resp.OK))));
                return;
            }
            if (known != null && reply.isError("WRONGPASS")) {
                if (known.tokens == null) {
                    revoke(known);
                } else {
                    known.tokens.remove(credentials);
                }
            }
            callback.accept(new Verdict(
                    null, reply.isError() ? reply : Reply.of(Resp.ownError("Redis did not confirm the login"))));
        });
    }

    /** Runs the task once the server and the user's rights are known. */
    private void accept(Login login, boolean isNew, Runnable done) {
        login.usedNanos = home.nanos();
        adoptIfNeeded(login);
        Control control = router.topology().firstPrimary().control();
        if (!control.isPrivileged() && !upstreams.ownCredentials().isAnonymous()) {
            // This is answered once the control connection has logged in with the adopted password.
            control.send(control.noOp(), reply -> checks.check(List.of(login), true, done));
        } else if (upstreams.server().hello() == null) {
            control.describeAs(login.credentials(), done);
        } else if (isNew || isStale(login)) {
            checks.check(List.of(login), true, done);
        } else {
            done.run();
        }
    }

    private Login create(String key, Credentials credentials) {
        Quota quota =
                quotas.computeIfAbsent(credentials.user(), user -> new Quota(user, upstreams.settings(), home.nanos()));
        Login login;
        if (key.equals(credentials.key())) {
            login = new Login(key, credentials, null, quota, doubts, home.nanos());
        } else {
            Credentials shared = new Credentials(credentials.user(), "");
            login = new Login(key, shared, new Tokens(shared), quota, doubts, home.nanos());
        }
        logins.put(key, login);
        return login;
    }

    /** With requirepass and no credentials in the URL, the first client to give the password lets the proxy in too. */
    private void adoptIfNeeded(Login login) {
        Credentials credentials = login.credentials();
        if (passwordNeeded
                && !login.isRevoked()
                && !credentials.isAnonymous()
                && credentials.user().equals(Credentials.DEFAULT_USER)
                && upstreams.ownCredentials().isAnonymous()) {
            upstreams.adopt(credentials);
        }
    }

    private void revoke(Login login) {
        login.revoke();
        logins.remove(login.key, login);
        if (login.credentials().sameAs(upstreams.ownCredentials())) {
            upstreams.adopt(null);
        }
        if (login == guest) {
            setGuest(null);
            guestChecked.set(SECOND_NANOS);
        } else {
            changeListener.accept(login);
        }
    }

    /** Checks every login now, as after a change of users through the proxy, and then runs the task. */
    public void checkAll(Runnable done) {
        doubts.incrementAndGet();
        home.execute(() -> {
            guestChecked.clear();
            logins.values().forEach(checks::expectChange);
            check(logins.values(), () -> {
                doubts.decrementAndGet();
                done.run();
            });
        });
    }

    private void check(Collection<Login> some, Runnable done) {
        Countdown users = new Countdown(done);
        for (List<Login> ofOneUser :
                some.stream().collect(Collectors.groupingBy(Login::quota)).values()) {
            Runnable checked = users.add();
            checks.check(ofOneUser, false, () -> {
                ofOneUser.forEach(this::adoptIfNeeded);
                checked.run();
            });
        }
        users.start();
    }

    private void tick(long now) {
        Set<Quota> active = new HashSet<>();
        for (Quota quota : quotas.values()) {
            if (quota.takeActive()) {
                active.add(quota);
            }
        }
        List<Login> due = new ArrayList<>();
        for (Login login : List.copyOf(logins.values())) {
            if (login.takeUsed() || login.credentials() == upstreams.ownCredentials()) {
                login.usedNanos = now;
            }
            login.active |= active.contains(login.quota());
            login.refused |= login.credentials().takeRefused();
            if (login != guest && now - login.usedNanos > (logins.size() > MANY_LOGINS ? SECOND_NANOS : UNUSED_NANOS)) {
                logins.remove(login.key);
            } else if (login.usedNanos == now && !login.checking && (checks.isDue(login, now) || login.refused)) {
                due.add(login);
            }
        }
        if (!due.isEmpty()) {
            check(due, () -> {});
        }
        if (quotas.size() > 2 * logins.size()) {
            quotas.values().retainAll(logins.values().stream().map(Login::quota).toList());
        }
    }
}
