package io.respool.auth;

import io.respool.command.Capability;
import io.respool.link.Credentials;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.node.Control;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Router;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Finds out whether logins still hold and whether their rights have changed. One ACL GETUSER shows both for all of a
 * user's logins. Without it, or for a password that it does not list, the login is tried again. That takes several
 * commands, so it is done less often while the user is idle. Confined to the home loop.
 */
final class LoginChecks {
    /** The time between checks, and the time that each command of an idle login's check must last. */
    static final long INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(1100);

    /** How often rights are taken to have changed when the proxy may not read them. */
    private static final long UNSEEN_CHANGE_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** Allowed only to a user who may use every channel. */
    private static final Request ALL_CHANNELS = Request.of("PSUBSCRIBE", "*");

    private final Router router;
    private final Rights rights;
    private final Loop home;
    private final Consumer<Login> revoke;
    private final Consumer<Login> changed;

    LoginChecks(Router router, Consumer<Login> revoke, Consumer<Login> changed) {
        this.router = router;
        this.revoke = revoke;
        this.changed = changed;
        rights = new Rights(router);
        home = router.upstreams().homeLoop();
    }

    /** Whether a login that is in use should be checked now. */
    boolean isDue(Login login, long now) {
        if (login.rules.length == 0 && now - login.forgotNanos > INTERVAL_NANOS) {
            login.forgotNanos = now;
            login.forgetPermits();
        }
        return now - login.checkedNanos > INTERVAL_NANOS * (login.active ? 1 : commandsPerCheck(login));
    }

    /** An AUTH is followed by a marker and a proof, and another user's by the proxy's own AUTH and its marker. */
    private int commandsPerCheck(Login login) {
        boolean seen = login.rules.length > 0;
        if (seen && login.provenByRules) {
            return 1;
        }
        int logIn = login.credentials()
                        .user()
                        .equals(router.upstreams().ownCredentials().user())
                ? 3
                : 5;
        return logIn + (seen ? 1 : login.hasSubscribed() ? logIn + 2 : 0);
    }

    /**
     * Checks some logins of one user, and then runs the task.
     *
     * @param verified whether Redis has just accepted their passwords, so that only their rights are to be read
     */
    void check(List<Login> logins, boolean verified, Runnable done) {
        assert home.isCurrent();
        logins.forEach(login -> login.checking = true);
        Countdown checks = new Countdown(() -> {
            for (Login login : logins) {
                login.checking = false;
                login.active = false;
                login.checkedNanos = home.nanos();
            }
            done.run();
        });
        Runnable unseen = () -> {
            logins.forEach(login -> checkUnseen(login, verified, checks.add()));
            checks.start();
        };
        Control control = router.isKnown() ? router.topology().firstPrimary().control() : null;
        if (control == null || !control.isPrivileged() || control.capabilities().lacks(Capability.ACL_GETUSER)) {
            unseen.run();
            return;
        }
        control.send(Resp.command("ACL", "GETUSER", logins.get(0).credentials().user()), reply -> {
            if (reply.isNull()) {
                // The user is gone, or is one that a directory outside Redis vouches for.
                unseen.run();
            } else if (!reply.isError()) {
                logins.forEach(login -> checkSeen(login, new UserRecord(reply), verified, checks.add()));
                checks.start();
            } else if (reply.isPassingError()) {
                // A busy Redis still takes AUTH.
                logins.forEach(login -> tryPassword(login, verified || login.tokens != null, checks.add()));
                checks.start();
            } else {
                control.refused(Capability.ACL_GETUSER, reply);
                unseen.run();
            }
        });
    }

    private void checkSeen(Login login, UserRecord user, boolean verified, Runnable done) {
        boolean same = Arrays.equals(user.reply().bytes(), login.rules);
        Tokens tokens = login.tokens;
        if (tokens != null && !same) {
            List<Credentials> all = tokens.newestFirst();
            if (all.stream().anyMatch(user::accepts)) {
                all.stream().takeWhile(token -> !user.accepts(token)).forEach(tokens::remove);
            }
        }
        if (!same) {
            // A login by tokens lasts until one of them is needed and refused.
            login.provenByRules = tokens == null ? user.accepts(login.credentials()) : user.isEnabled();
        }
        boolean holds = login.provenByRules && !login.refused;
        tryPassword(login, verified || holds, () -> {
            if (!same && !login.isRevoked()) {
                login.rules = user.reply().bytes();
                login.credentials().setUnrestricted(user.allowsEverything());
                announce(login);
            }
            done.run();
        });
    }

    /** Its next check takes its rights for changed, if it cannot see them. */
    void expectChange(Login login) {
        login.active = true;
        login.announcedNanos = home.nanos() - 2 * UNSEEN_CHANGE_NANOS;
    }

    private void checkUnseen(Login login, boolean verified, Runnable done) {
        boolean wasSeen = login.rules.length > 0;
        login.rules = new byte[0];
        login.credentials().setUnrestricted(false);
        tryPassword(login, verified, () -> {
            boolean due = home.nanos() - login.announcedNanos > UNSEEN_CHANGE_NANOS;
            if (login.isRevoked() || !(due || wasSeen)) {
                done.run();
            } else if (login.active || wasSeen) {
                announce(login);
                done.run();
            } else if (login.hasSubscribed()) {
                checkChannels(login, done);
            } else {
                done.run();
            }
        });
    }

    /** One question stands for those of all its idle subscribers, unless the user is limited to some channels. */
    private void checkChannels(Login login, Runnable done) {
        login.forgetPermits();
        rights.check(login, 0, router.upstreams().server().commands().get(ALL_CHANNELS), ALL_CHANNELS, refusal -> {
            if (refusal.isPresent()) {
                announce(login);
            }
            done.run();
        });
    }

    /** Logs in again, with each of its tokens in turn if it has any, and revokes the login if Redis refuses. */
    private void tryPassword(Login login, boolean needless, Runnable done) {
        if (needless) {
            done.run();
            return;
        }
        login.refused = false;
        Tokens tokens = login.tokens;
        List<Credentials> left = tokens == null ? List.of(login.credentials()) : tokens.newestFirst();
        if (left.isEmpty()) {
            revoke.accept(login);
            done.run();
            return;
        }
        Credentials tried = left.get(0);
        router.askAs(tried, List.of(Logins.proof(router)), List.of(), replies -> {
            Reply reply = replies.get(0);
            if (reply.isError("WRONGPASS") && tokens != null) {
                tokens.remove(tried);
                tryPassword(login, false, done);
                return;
            }
            if (reply.isError("WRONGPASS")) {
                revoke.accept(login);
            }
            done.run();
        });
    }

    private void announce(Login login) {
        login.announcedNanos = home.nanos();
        login.forgetPermits();
        if (login.hasClients()) {
            changed.accept(login);
        }
    }
}
