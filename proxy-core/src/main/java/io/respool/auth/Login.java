package io.respool.auth;

import io.respool.command.Command;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.upstream.Credentials;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Credentials that Redis has accepted, shared by the clients that gave them, and what it has allowed them. Thread-safe. */
public final class Login {
    private static final int REMEMBERED_PERMITS = 4096;
    private static final int LONGEST_PERMIT = 512;

    private final Credentials credentials;
    private final Quota quota;
    private final AtomicInteger clients = new AtomicInteger();
    private final Set<String> permits = ConcurrentHashMap.newKeySet();
    private final Set<String> databases = ConcurrentHashMap.newKeySet();
    private volatile boolean revoked;

    // Confined to the home loop.
    byte[] rules = {};
    long usedNanos = System.nanoTime();
    long checkedNanos = usedNanos;
    long announcedNanos = usedNanos;
    boolean checking;

    Login(Credentials credentials, Quota quota) {
        this.credentials = credentials;
        this.quota = quota;
    }

    public Credentials credentials() {
        return credentials;
    }

    public Quota quota() {
        return quota;
    }

    public boolean isRevoked() {
        return revoked;
    }

    void revoke() {
        revoked = true;
    }

    /** Counts a client in, unless its user has as many as it may. */
    public boolean admit() {
        if (!quota.admit()) {
            return false;
        }
        clients.incrementAndGet();
        return true;
    }

    public void leave() {
        quota.leave();
        clients.decrementAndGet();
    }

    boolean hasClients() {
        return clients.get() > 0;
    }

    /** Whether it is known, without asking Redis, that the request is allowed in that database. */
    public boolean mayRun(int db, Command command, Request request) {
        return credentials.isUnrestricted() || isRemembered(db, command, request);
    }

    /** The arguments of SELECT that Redis has accepted since the user's rights last changed. */
    public Set<String> databases() {
        return databases;
    }

    private boolean isRemembered(int db, Command command, Request request) {
        String permit = permit(db, command, request);
        return permit != null && permits.contains(permit);
    }

    void remember(int db, Command command, Request request) {
        String permit = permit(db, command, request);
        if (permit != null) {
            if (permits.size() >= REMEMBERED_PERMITS) {
                permits.clear();
            }
            permits.add(permit);
        }
    }

    void forgetPermits() {
        databases.clear();
        permits.clear();
    }

    private static @Nullable String permit(int db, Command command, Request request) {
        if (command.name().startsWith("client|")) {
            return command.name();
        }
        return request.bytes().length > LONGEST_PERMIT ? null : db + new String(request.bytes(), Resp.BYTES);
    }
}
