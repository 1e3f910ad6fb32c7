package io.respool.client;

import io.respool.auth.Login;
import io.respool.auth.Logins;
import io.respool.config.Settings;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.metrics.CloseReason;
import io.respool.resp.Resp;
import java.net.InetSocketAddress;
import java.net.SocketAddress;

/** Which user a client is: it logs in and out, and follows changes to that login. */
final class Identity {
    private static final byte[] PROTECTED = Resp.error(
            "DENIED respool is in protected mode: clients need no password, so it"
                    + " accepts them from this host only. Set a password on Redis, or start respool with --protected-mode=false.");

    private final Caller client;
    private final Deployment deployment;
    private final SocketAddress remote;
    private final Lifecycle lifecycle;
    private final Sequencer sequencer;
    private final Runnable wake;
    private int rateHolds;
    private String refusedUser = "";

    private boolean guest;
    private boolean awaitedGuest;

    /** @param wake has the client go on at the end of the turn */
    Identity(
            Caller client,
            Deployment deployment,
            SocketAddress remote,
            Lifecycle lifecycle,
            Sequencer sequencer,
            Runnable wake) {
        this.deployment = deployment;
        this.remote = remote;
        this.lifecycle = lifecycle;
        this.sequencer = sequencer;
        this.wake = wake;
        this.client = client;
    }

    /** False only if it is known to need a password that it has not given. */
    boolean mayBeAuthenticated() {
        return client.state().login != null || !deployment.logins().isPasswordNeeded();
    }

    /** Takes the login of clients that give no password, if it has none and there is one. */
    boolean logInAsGuest() {
        Login offered = deployment.logins().guest();
        return client.state().login != null || (offered != null && logIn(offered, true));
    }

    /** Lets even its first command go into a run, unless that would use up a place which an AUTH is about to give back. */
    void logInAsGuestEarly() {
        if (client.state().login == null
                && deployment
                        .upstreams()
                        .settings()
                        .get(Settings.USER_MAX_CLIENTS)
                        .isEmpty()) {
            logInAsGuest();
        }
    }

    /**
     * Suspends it, once, if Redis has yet to say whether it needs a password. Its first command can then go into a run,
     * where a large one takes less memory. An outage is not waited for, since the client's going would not be seen.
     */
    void awaitGuest() {
        Logins logins = deployment.logins();
        if (client.state().login == null
                && !awaitedGuest
                && logins.guest() == null
                && !logins.isPasswordNeeded()
                && !deployment.isHolding()) {
            awaitedGuest = true;
            logins.findGuest(sequencer.await(verdict -> {}));
        }
    }

    /** Returns false if the client is being closed instead. */
    boolean logIn(Login next, boolean asGuest) {
        if (!checkProtectedMode()) {
            return false;
        }
        logOut();
        if (!next.admit()) {
            refusedUser = next.credentials().user();
            lifecycle.refuseAndClose(
                    CloseReason.USER_MAX_CLIENTS,
                    "max number of clients reached for user '" + next.credentials() + "' (see user-max-clients)");
            return false;
        }
        client.state().login = next;
        guest = asGuest;
        // Or a user that connects for each command would never wait.
        pay(0);
        if (next.isRevoked()) {
            loginChanged();
        }
        return !lifecycle.isClosing();
    }

    /** Its user, or the one that had no place left for it; empty if there is neither. */
    String userToLog() {
        return client.state().login == null ? refusedUser : client.state().user();
    }

    void logOut() {
        if (client.state().login != null) {
            client.state().login.leave();
            client.state().login = null;
        }
    }

    /** Returns false if the client is being closed. */
    boolean checkProtectedMode() {
        boolean foreign = remote instanceof InetSocketAddress address
                && !address.getAddress().isLoopbackAddress();
        if (foreign
                && deployment.logins().admitsGuests()
                && deployment.upstreams().settings().get(Settings.PROTECTED_MODE)) {
            lifecycle.refuseAndClose(
                    CloseReason.PROTECTED_MODE,
                    PROTECTED,
                    "it is on another host, and would need no password (see protected-mode)");
            return false;
        }
        return true;
    }

    void loginChanged() {
        Logins logins = deployment.logins();
        Login current = client.state().verified();
        if (guest && logins.guest() != current) {
            Login next = logins.guest();
            if (next != null) {
                logIn(next, true);
            } else if (client.state().isListening()
                    || sequencer.isBlocked()
                    || client.state().isTracking()
                    || client.state().inTransaction()) {
                lifecycle.closeAfterReplies(CloseReason.LOGIN_REVOKED);
            } else {
                // A password is needed now. From its next command on it gets NOAUTH, and can give one.
                sequencer.then(() -> {
                    if (client.state().login == current) {
                        logOut();
                    }
                });
                wake.run();
            }
        } else if (current.isRevoked()) {
            lifecycle.closeAfterReplies(CloseReason.LOGIN_REVOKED);
        } else if (!current.credentials().isUnrestricted()) {
            client.parts().rightsChanged();
        }
    }

    /** The most commands to take from it at once. */
    int burst() {
        return client.state().login == null ? 1 : client.state().login.quota().burst();
    }

    /** Counts commands against its user's rate, and holds its next one for as long as the user is over that. */
    void pay(int commands) {
        long delay = spend(commands);
        if (delay > 0) {
            rateHolds++;
            client.loop().after(delay, () -> {
                rateHolds--;
                wake.run();
            });
        }
    }

    boolean isOverRate() {
        return rateHolds > 0;
    }

    /** Pays for that many commands, and returns how long it must now wait. */
    long spend(int commands) {
        return client.state().login == null
                ? 0
                : client.state().login.quota().spend(commands, client.loop().now());
    }
}
