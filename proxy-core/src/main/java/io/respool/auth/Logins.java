package io.respool.auth;

import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.upstream.Control;
import io.respool.upstream.Credentials;
import io.respool.upstream.Node;
import io.respool.upstream.Upstreams;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Has Redis verify every password, and check again once a second that each login in use still holds. Any thread may
 * call it; its state and its callbacks are on the home loop.
 */
public final class Logins {
    private static final long CHECK_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long UNUSED_NANOS = TimeUnit.SECONDS.toNanos(30);

    /** How often rights are taken to have changed when the proxy may not read them. */
    private static final long UNSEEN_CHANGE_NANOS = TimeUnit.SECONDS.toNanos(2);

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
    private final Map<String, Login> logins = new HashMap<>();
    private final Map<String, Quota> quotas = new HashMap<>();
    private final ArrayDeque<Runnable> strangers = new ArrayDeque<>();
    private final List<Consumer<Verdict>> awaitingGuest = new ArrayList<>();
    private Consumer<Login> changeListener = login -> {};
    private int strangersAsked;
    private boolean mayReadRules = true;
    private volatile @Nullable Login guest;
    private volatile boolean passwordNeeded;
    private volatile long guestCheckedNanos = System.nanoTime() - CHECK_NANOS;

    public Logins(Router router) {
        this.router = router;
        upstreams = router.upstreams();
        home = upstreams.homeLoop();
        home.execute(() -> home.startTicking(this::tick));
    }

    /** Sets who is told that a login was revoked, or that its rights may have changed. */
    public void onChange(Consumer<Login> listener) {
        changeListener = listener;
    }

    /** The login of clients that do not authenticate; null if they get none, or it is not known yet. */
    public @Nullable Login guest() {
        Login found = guest;
        // A reload takes the old one away at once, before Redis has judged the new.
        return found != null && found.credentials().sameAs(guestCredentials()) ? found : null;
    }

    /** Whether clients were last found to need a password. */
    public boolean isPasswordNeeded() {
        return passwordNeeded;
    }

    /** Whether that finding is recent enough to refuse a client on. */
    public boolean isPasswordSurelyNeeded() {
        return passwordNeeded && System.nanoTime() - guestCheckedNanos < CHECK_NANOS;
    }

    /** Finds out whether clients need a password. The verdict's reply is a passing error if Redis could not say. */
    public void findGuest(Consumer<Verdict> callback) {
        home.execute(() -> {
            awaitingGuest.add(callback);
            if (awaitingGuest.size() == 1) {
                ask(guestCredentials(), false, this::guestFound);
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
            guestCheckedNanos = System.nanoTime();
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
        mayReadRules = true;
        if (node.role() == Node.Role.SEED || guest != null) {
            return;
        }
        if (node.control().wasOpenToAnonymous() || upstreams.settings().get(Settings.LEND_CREDENTIALS)) {
            findGuest(verdict -> {});
        } else {
            passwordNeeded = true;
        }
    }

    /** Follows a reload. Call it on the home loop. */
    public void reconfigure() {
        quotas.values().forEach(quota -> quota.apply(upstreams.settings()));
        Login current = guest;
        if (current == null
                ? upstreams.settings().get(Settings.LEND_CREDENTIALS)
                : !current.credentials().sameAs(guestCredentials())) {
            guestCheckedNanos = System.nanoTime() - CHECK_NANOS;
            findGuest(verdict -> {});
        }
    }

    /** Verifies a password; with no user, as the AUTH of one argument does. */
    public void verify(@Nullable String user, String password, Consumer<Verdict> callback) {
        Credentials credentials = new Credentials(user == null ? Credentials.DEFAULT_USER : user, password);
        home.execute(() -> {
            if (logins.containsKey(credentials.key())) {
                ask(credentials, user == null, callback);
                return;
            }
            strangers.add(() -> ask(credentials, user == null, verdict -> {
                strangersAsked--;
                askStrangers();
                home.after(verdict.login() == null ? REFUSAL_DELAY_NANOS : 0, () -> callback.accept(verdict));
            }));
            askStrangers();
        });
    }

    private void askStrangers() {
        for (Runnable next; strangersAsked < STRANGERS_AT_ONCE && (next = strangers.poll()) != null; ) {
            strangersAsked++;
            next.run();
        }
    }

    private void ask(Credentials credentials, boolean oneArgument, Consumer<Verdict> callback) {
        // Where no password is needed, any is accepted, except in the form with one argument.
        byte[] proof = oneArgument && !passwordNeeded ? credentials.authAsDefault() : Resp.command("HELLO", "3");
        router.askAs(credentials, List.of(proof), List.of(), replies -> {
            Reply reply = replies.get(0);
            Login known = logins.get(credentials.key());
            if (reply.isError()) {
                if (known != null && reply.isError("WRONGPASS")) {
                    revoke(known);
                }
                callback.accept(new Verdict(null, reply));
                return;
            }
            Login login = known != null ? known : create(credentials);
            login.usedNanos = System.nanoTime();
            adoptIfNeeded(login);
            Runnable accept = () -> callback.accept(new Verdict(login, reply));
            Control control = router.topology().firstPrimary().control();
            if (!control.isPrivileged() && !upstreams.ownCredentials().isAnonymous()) {
                // This is answered once the control connection has logged in with the adopted password.
                control.send(Resp.command("HELLO"), hello -> readRules(login, accept));
            } else if (upstreams.server().hello() == null) {
                describeServer(login, accept);
            } else if (known == null || System.nanoTime() - login.checkedNanos > 2 * CHECK_NANOS) {
                // Only logins that have clients are kept up to date.
                login.checkedNanos = System.nanoTime();
                readRules(login, accept);
            } else {
                accept.run();
            }
        });
    }

    private Login create(Credentials credentials) {
        Login login = new Login(
                credentials, quotas.computeIfAbsent(credentials.user(), user -> new Quota(user, upstreams.settings())));
        logins.put(credentials.key(), login);
        return login;
    }

    /** With requirepass and no credentials in the URL, the first client to give the password lets the proxy in too. */
    private void adoptIfNeeded(Login login) {
        Credentials credentials = login.credentials();
        if (passwordNeeded
                && credentials.user().equals(Credentials.DEFAULT_USER)
                && upstreams.ownCredentials().isAnonymous()) {
            upstreams.adopt(credentials);
        }
    }

    /** The proxy has no login of its own, so it learns about the server as this client's user. */
    private void describeServer(Login login, Runnable done) {
        router.topology().firstPrimary().control().describeAs(login.credentials(), done);
    }

    private void readRules(Login login, Runnable done) {
        Control control = router.topology().firstPrimary().control();
        if (!mayReadRules || !control.isPrivileged()) {
            rulesUnseen(login);
            done.run();
            return;
        }
        control.send(Resp.command("ACL", "GETUSER", login.credentials().user()), rules -> {
            if (!rules.isError() && !Arrays.equals(rules.bytes(), login.rules)) {
                login.rules = rules.bytes();
                login.credentials().setUnrestricted(allowsEverything(rules, upstreams.server()));
                announce(login);
            } else if (rules.isError() && !rules.isPassingError()) {
                mayReadRules = false;
                rulesUnseen(login);
            }
            done.run();
        });
    }

    private void rulesUnseen(Login login) {
        login.rules = new byte[0];
        login.credentials().setUnrestricted(false);
        login.forgetPermits();
        if (System.nanoTime() - login.announcedNanos > UNSEEN_CHANGE_NANOS) {
            announce(login);
        }
    }

    private void announce(Login login) {
        login.announcedNanos = System.nanoTime();
        login.forgetPermits();
        if (login.hasClients()) {
            changeListener.accept(login);
        }
    }

    private static boolean allowsEverything(Reply rules, Server server) {
        if (server.version() >= Server.V7) {
            return rules.fieldText("commands").equals("+@all")
                    && rules.fieldText("keys").equals("~*")
                    && rules.fieldText("channels").equals("&*")
                    && (rules.field("databases") == null
                            || rules.fieldText("databases").equals("alldbs"));
        }
        Reply flags = rules.field("flags");
        return flags != null
                && flags.elements().stream()
                        .map(Reply::text)
                        .toList()
                        .containsAll(List.of("allcommands", "allkeys", "allchannels"));
    }

    private void revoke(Login login) {
        login.revoke();
        logins.remove(login.credentials().key(), login);
        if (login.credentials().sameAs(upstreams.ownCredentials())) {
            upstreams.adopt(null);
        }
        if (login == guest) {
            setGuest(null);
            guestCheckedNanos = System.nanoTime();
        } else {
            changeListener.accept(login);
        }
    }

    /** Checks every login now, as after a change of users through the proxy, and then runs the task. */
    public void checkAll(Runnable done) {
        home.execute(() -> {
            Countdown checks = new Countdown(done);
            guestCheckedNanos = System.nanoTime() - CHECK_NANOS;
            List.copyOf(logins.values()).forEach(login -> check(login, checks.add()));
            checks.start();
        });
    }

    private void check(Login login, Runnable done) {
        login.checking = true;
        Runnable finish = () -> {
            login.checking = false;
            login.checkedNanos = System.nanoTime();
            done.run();
        };
        router.askAs(login.credentials(), List.of(Resp.command("HELLO", "3")), List.of(), replies -> {
            if (replies.get(0).isError("WRONGPASS")) {
                revoke(login);
            }
            if (replies.get(0).isError()) {
                finish.run();
            } else {
                adoptIfNeeded(login);
                readRules(login, finish);
            }
        });
    }

    private void tick(long now) {
        for (Login login : List.copyOf(logins.values())) {
            if (login.hasClients() || login == guest || login.credentials() == upstreams.ownCredentials()) {
                login.usedNanos = now;
            }
            if (now - login.usedNanos > (logins.size() > MANY_LOGINS ? CHECK_NANOS : UNUSED_NANOS)) {
                logins.remove(login.credentials().key());
            } else if (login.usedNanos == now
                    && !login.checking
                    && (login.credentials().takeRefused() || now - login.checkedNanos > CHECK_NANOS)) {
                check(login, () -> {});
            }
        }
        if (quotas.size() > 2 * logins.size()) {
            quotas.values().retainAll(logins.values().stream().map(Login::quota).toList());
        }
    }
}
