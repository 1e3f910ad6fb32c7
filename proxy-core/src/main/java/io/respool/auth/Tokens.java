package io.respool.auth;

import io.respool.link.Credentials;
import java.util.ArrayDeque;
import java.util.List;

/**
 * The passwords that Redis has lately accepted for one user, under token-logins. A token's age cannot be read, so the
 * one first seen last is taken for the newest. Confined to the home loop.
 */
final class Tokens {
    private static final int MOST = 256;

    /** What the user's clients share. It holds the token in use. */
    private final Credentials shared;

    private final ArrayDeque<Credentials> newestFirst = new ArrayDeque<>();

    Tokens(Credentials shared) {
        this.shared = shared;
    }

    boolean contains(Credentials token) {
        return newestFirst.stream().anyMatch(token::sameAs);
    }

    /** Takes a token that Redis has just accepted. */
    void add(Credentials token) {
        if (!contains(token)) {
            newestFirst.addFirst(token);
            shared.renew(token);
            if (newestFirst.size() > MOST) {
                newestFirst.removeLast();
            }
        }
    }

    /** Forgets a token that Redis no longer accepts. The last one stays in use for the links that are logged in by it. */
    void remove(Credentials token) {
        newestFirst.removeIf(token::sameAs);
        if (!newestFirst.isEmpty()) {
            shared.renew(newestFirst.getFirst());
        }
    }

    List<Credentials> newestFirst() {
        return List.copyOf(newestFirst);
    }
}
