package io.respool.client;

import io.respool.auth.Login;
import io.respool.auth.Logins;
import io.respool.command.Command;
import io.respool.config.Settings;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import io.respool.upstream.Credentials;
import io.respool.upstream.Session;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Who a client is, and the settings of its connection that Redis would otherwise keep. */
final class Identity {
    private static final byte[] PROTECTED = Resp.error(
            "DENIED respool is in protected mode: clients need no password, so it"
                    + " accepts them from this host only. Set a password on Redis, or start respool with --protected-mode=false.");

    String name = "";
    String libraryName = "";
    String libraryVersion = "";
    String capabilities = "";
    int db;
    int protocol = 2;
    boolean noTouch;
    boolean noEvict;
    boolean readsReplicas;

    private final Client client;
    private @Nullable Login login;
    private @Nullable Session session;
    private boolean guest;

    Identity(Client client) {
        this.client = client;
    }

    @Nullable
    Login login() {
        return login;
    }

    /** The login of a client that is known to have one. */
    Login verified() {
        return Objects.requireNonNull(login);
    }

    String user() {
        return login == null ? Credentials.DEFAULT_USER : login.credentials().user();
    }

    /** False only if it is known to need a password that it has not given. */
    boolean mayBeAuthenticated() {
        return login != null || !client.services.logins().isPasswordNeeded();
    }

    Session session() {
        Session known = session;
        Credentials credentials = verified().credentials();
        if (known == null
                || known.credentials() != credentials
                || known.db() != db
                || known.protocol() != protocol
                || known.noTouch() != noTouch) {
            known = new Session(credentials, db, protocol, noTouch);
            session = known;
        }
        return known;
    }

    /** Takes the login of clients that give no password, if it has none and there is one. */
    boolean logInAsGuest() {
        Login offered = client.services.logins().guest();
        return login != null || (offered != null && logIn(offered, true));
    }

    /** Lets even its first command go into a run, unless that would use up a place which an AUTH is about to give back. */
    void logInAsGuestEarly() {
        if (login == null
                && client.services
                        .upstreams()
                        .settings()
                        .get(Settings.USER_MAX_CLIENTS)
                        .isEmpty()) {
            logInAsGuest();
        }
    }

    /** Returns false if the client is being closed instead. */
    boolean logIn(Login next, boolean asGuest) {
        if (!checkProtectedMode()) {
            return false;
        }
        logOut();
        if (!next.admit()) {
            client.refuseAndClose(
                    CloseReason.USER_MAX_CLIENTS,
                    "max number of clients reached for user '" + next.credentials() + "' (see user-max-clients)");
            return false;
        }
        login = next;
        guest = asGuest;
        // Or a user that connects for each command would never wait.
        client.forwarder.allowance.pay(0);
        if (next.isRevoked()) {
            loginChanged();
        }
        return !client.isClosing();
    }

    void logOut() {
        if (login != null) {
            login.leave();
            login = null;
        }
    }

    /** Returns false if the client is being closed. */
    boolean checkProtectedMode() {
        boolean foreign = client.remote instanceof InetSocketAddress address
                && !address.getAddress().isLoopbackAddress();
        if (foreign
                && client.services.logins().guest() != null
                && client.services.upstreams().settings().get(Settings.PROTECTED_MODE)) {
            client.services
                    .upstreams()
                    .log()
                    .warn(
                            "protected",
                            "refused client " + ClientInfo.describe(client)
                                    + " from another host, since it would need no password (see protected-mode)");
            client.output.reply(PROTECTED);
            client.closeAfterReplies(CloseReason.PROTECTED_MODE);
            return false;
        }
        return true;
    }

    void loginChanged() {
        Logins logins = client.services.logins();
        Login current = verified();
        if (guest && logins.guest() != current) {
            Login next = logins.guest();
            if (next != null) {
                logIn(next, true);
            } else if (client.isListening()
                    || client.blocking.isWaiting()
                    || client.tracking.isOn()
                    || client.transaction.isOpen()) {
                client.closeAfterReplies(CloseReason.LOGIN_REVOKED);
            } else {
                // A password is needed now. From its next command on it gets NOAUTH, and can give one.
                client.then(() -> {
                    if (login == current) {
                        logOut();
                    }
                });
                client.wake();
            }
        } else if (current.isRevoked()) {
            client.closeAfterReplies(CloseReason.LOGIN_REVOKED);
        } else if (!current.credentials().isUnrestricted()) {
            client.pubsub.checkRightsAgain();
            client.blocking.checkRightsAgain();
        }
    }

    /** Has the client's right to run that command, in its present database, checked. */
    void checkRight(Command command, Request request, Consumer<Optional<Reply>> callback) {
        client.services.rights().check(verified(), db, command, request, callback);
    }

    /** The most commands to take from it at once. */
    int burst() {
        return login == null ? 1 : login.quota().burst();
    }

    /** Pays for that many commands, and returns how long it must now wait. */
    long spend(int commands) {
        return login == null ? 0 : login.quota().spend(commands, client.loop.now());
    }
}
