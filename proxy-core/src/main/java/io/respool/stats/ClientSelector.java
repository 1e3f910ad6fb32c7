package io.respool.stats;

import org.jspecify.annotations.Nullable;

/**
 * Picks the clients that match every part that is given. Users and names are written as {@link Views} shows them.
 *
 * @param address an IP address with a port, or without one for all of that host's clients
 */
public record ClientSelector(
        @Nullable String user,
        @Nullable String name,
        @Nullable String address,
        @Nullable Long id) {

    /** Throws {@link IllegalArgumentException} if no part is given, so that a slip cannot pick every client. */
    public ClientSelector {
        if (user == null && name == null && address == null && id == null) {
            throw new IllegalArgumentException("say which clients: give user, name, address or id");
        }
    }

    public boolean matches(Views.Who client) {
        return (user == null || user.equals(client.user()))
                && (name == null || name.equals(client.name()))
                && (address == null || address.equals(client.address()) || address.equals(host(client.address())))
                && (id == null || id == client.id());
    }

    private static String host(String address) {
        return address.replaceFirst("^\\[?(.*?)]?:\\d+$", "$1");
    }
}
