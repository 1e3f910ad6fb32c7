package io.respool.feature;

import io.respool.auth.Login;
import io.respool.command.Command;
import io.respool.link.Credentials;
import io.respool.link.Session;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What Redis would keep for one connection, as plain data. RESET replaces it whole. Confined to its client's loop. */
public final class ClientState {
    /** What CLIENT REPLY has asked for. */
    public enum ReplyMode {
        ON,
        SKIP_NEXT,
        OFF
    }

    /** Null until it has authenticated, or has been found to need no password. */
    public @Nullable Login login;

    public String name = "";
    public String libraryName = "";
    public String libraryVersion = "";
    public String capabilities = "";
    public int db;
    public int protocol = 2;
    public boolean noTouch;
    public boolean noEvict;
    public boolean readsReplicas;

    /** Whether a standalone server, as Valkey does, has accepted its READONLY. That only shows as a flag. */
    public boolean saidReadOnly;

    public ReplyMode replyMode = ReplyMode.ON;

    /** Whether the reply to the current command is not to be sent. */
    public boolean muted;

    /** The commands queued since MULTI; -1 outside a transaction. */
    public int queued = -1;

    /** Whether the current command is run as a part of EXEC. */
    public boolean inExec;

    public int watchedKeys;
    public int channels;
    public int patterns;
    public int shardChannels;
    public boolean monitor;

    /** The id of the client that gets its invalidations: 0 for itself, and -1 while tracking is off. */
    public long trackingRedirect = -1;

    /** The pool's {@link Deployment#writeEpoch} at its first write that no WAIT has covered; -1 if there is none. */
    public int firstWriteEpoch = -1;

    /** Whether a WAIT has told it that those writes may be lost. Its next write then starts afresh. */
    public boolean lossReported;

    /** Grows with each run of commands that may write. */
    public int writes;

    private @Nullable Session session;

    public ClientState(int db) {
        this.db = db;
    }

    /** The state after RESET, which keeps only the name of the library and what is known of its writes. */
    public ClientState afterReset(int firstDb) {
        ClientState next = new ClientState(firstDb);
        next.libraryName = libraryName;
        next.libraryVersion = libraryVersion;
        next.capabilities = capabilities;
        next.firstWriteEpoch = firstWriteEpoch;
        next.lossReported = lossReported;
        next.writes = writes;
        // RESET ends CLIENT REPLY OFF, but its own reply can be skipped.
        next.muted = muted && replyMode == ReplyMode.ON;
        return next;
    }

    /** The login of a client that is known to have one. */
    public Login verified() {
        return Objects.requireNonNull(login);
    }

    public String user() {
        return login == null ? Credentials.DEFAULT_USER : login.credentials().user();
    }

    /** The same object for as long as nothing in it changes. */
    public Session session() {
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

    /** Notes commands with those traits, for the sake of a later WAIT or cached read. */
    public void wrote(int traits, Deployment deployment) {
        if ((traits & (Command.WRITES | Command.SCRIPT)) == 0) {
            return;
        }
        writes++;
        if (firstWriteEpoch < 0 || lossReported) {
            lossReported = false;
            firstWriteEpoch = deployment.writeEpoch().get();
        }
    }

    public boolean inTransaction() {
        return queued >= 0;
    }

    public boolean isTracking() {
        return trackingRedirect >= 0;
    }

    public boolean isSubscribed() {
        return channels + patterns + shardChannels > 0;
    }

    /** Whether Redis would send it things unasked and without end. */
    public boolean isListening() {
        return isSubscribed() || monitor;
    }
}
