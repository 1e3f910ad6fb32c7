package io.respool.link;

import io.respool.config.Secret;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A user and password, and what has been learned of them. Compared by identity. Thread-safe. */
public final class Credentials {
    public static final String DEFAULT_USER = "default";

    public static final Reply NO_LONGER_ACCEPTED =
            Reply.notSent(NotSent.SET_UP_REFUSED, "Redis no longer accepts this login");

    /** Redis accepts any password for a user that needs none, and this one for no other. */
    private static final String NO_PASSWORD = "respool-" + UUID.randomUUID();

    private final String user;
    private volatile String password;
    private volatile boolean unrestricted;
    private volatile boolean echoRefused;
    private volatile boolean refused;

    public Credentials(String user, String password) {
        this.user = user;
        this.password = password;
    }

    /** Those of a connection that has not authenticated. */
    public static Credentials anonymous() {
        return new Credentials(DEFAULT_USER, NO_PASSWORD);
    }

    public static Credentials fromSettings(String user, @Nullable Secret password) {
        return password == null
                ? anonymous()
                : new Credentials(Resp.fromUnicode(user), Resp.fromUnicode(password.value()));
    }

    /** Takes a newer password of the same user, for the logins to come. Links that are logged in stay so. */
    public void renew(Credentials newer) {
        password = newer.password;
        refused = false;
    }

    public String user() {
        return user;
    }

    public String password() {
        return password;
    }

    public boolean isAnonymous() {
        return password.equals(NO_PASSWORD);
    }

    public boolean sameAs(@Nullable Credentials other) {
        return this == other || (other != null && user.equals(other.user) && password.equals(other.password));
    }

    /** Equal for credentials that are the same. It holds the password. */
    public String key() {
        return user.length() + ":" + user + password;
    }

    public byte[] auth() {
        return Resp.command("AUTH", user, password);
    }

    /** The AUTH of one argument. */
    public byte[] authAsDefault() {
        return Resp.command("AUTH", password);
    }

    /** Whether the user could run every command, on every key, channel and database, when last checked. */
    public boolean isUnrestricted() {
        return unrestricted;
    }

    public void setUnrestricted(boolean value) {
        unrestricted = value;
    }

    /** Whether Redis has refused these since the last call. */
    public boolean takeRefused() {
        boolean was = refused;
        refused = false;
        return was;
    }

    public void markRefused() {
        refused = true;
    }

    boolean isEchoRefused() {
        return echoRefused;
    }

    void setEchoRefused() {
        echoRefused = true;
    }

    @Override
    public String toString() {
        return Resp.printable(user);
    }
}
