package io.respool.auth;

import io.respool.command.Command;
import io.respool.link.Credentials;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Credentials that Redis has accepted, shared by the clients that gave them, and what it has allowed them. Thread-safe. */
public final class Login {
    private static final int REMEMBERED_PERMITS = 4096;
    private static final int LONGEST_PERMIT = 512;

    /** Its name among the pool's logins. */
    final String key;

    /** The user's recent passwords, if it outlives them; null if it ends with its one password. */
    final @Nullable Tokens tokens;

    private final Credentials credentials;
    private final Quota quota;
    private final AtomicInteger doubts;
    private final AtomicInteger clients = new AtomicInteger();
    private final Set<String> permits = ConcurrentHashMap.newKeySet();
    private final Set<String> databases = ConcurrentHashMap.newKeySet();
    private volatile boolean revoked;
    private volatile boolean admitted;
    private volatile boolean subscribed;

    /** When Redis was last asked whether it holds. */
    volatile long checkedNanos;

    // Confined to the home loop.
    byte[] rules = {};
    boolean provenByRules;
    long usedNanos;
    long announcedNanos;
    long forgotNanos;
    boolean active;
    boolean refused;
    boolean checking;

    Login(String key, Credentials credentials, @Nullable Tokens tokens, Quota quota, AtomicInteger doubts, long now) {
        this.doubts = doubts;
        this.key = key;
        this.credentials = credentials;
        this.tokens = tokens;
        this.quota = quota;
        usedNanos = now;
        checkedNanos = now;
        announcedNanos = now;
        forgotNanos = now;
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
        admitted = true;
        return true;
    }

    public void leave() {
        quota.leave();
        clients.decrementAndGet();
    }

    boolean hasClients() {
        return clients.get() > 0;
    }

    /** Whether it has clients, or has had one since the last call. */
    boolean takeUsed() {
        boolean was = admitted;
        admitted = false;
        return was || hasClients();
    }

    /** Whether one of its clients has ever asked to subscribe. */
    boolean hasSubscribed() {
        return subscribed;
    }

    /** Whether it is known, without asking Redis, that the request is allowed in that database. */
    public boolean mayRun(int db, Command command, Request request) {
        if (!subscribed && command.name().endsWith("subscribe")) {
            subscribed = true;
        }
        return doubts.get() == 0 && (credentials.isUnrestricted() || isRemembered(db, command, request));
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
