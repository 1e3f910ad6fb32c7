package io.respool.tracking;

import io.respool.command.CommandException;
import io.respool.resp.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * The options of CLIENT TRACKING, checked as Redis checks them.
 *
 * @param modes any of bcast, optin, optout and noloop, in that order
 * @param redirect the id of the client that gets the invalidations; 0 for this one
 */
record TrackingOptions(Set<String> modes, long redirect, List<String> prefixes) {
    private static final List<String> MODES = List.of("bcast", "optin", "optout", "noloop");

    static TrackingOptions parse(Request request, LongPredicate clientExists) {
        Set<String> modes = new TreeSet<>((one, other) -> MODES.indexOf(one) - MODES.indexOf(other));
        List<String> prefixes = new ArrayList<>();
        long redirect = 0;
        for (int at = 3; at < request.size(); at++) {
            String option = request.keyword(at);
            if (MODES.contains(option)) {
                modes.add(option);
            } else if (option.equals("prefix") && at + 1 < request.size()) {
                prefixes.add(request.get(++at));
            } else if (option.equals("redirect") && at + 1 < request.size()) {
                require(redirect == 0, "A client can only redirect to a single other client");
                redirect = CommandException.integer(request.get(++at));
                require(clientExists.test(redirect), "The client ID you want redirect to does not exist");
            } else {
                throw CommandException.syntax();
            }
        }
        return new TrackingOptions(modes, redirect, prefixes);
    }

    boolean has(String mode) {
        return modes.contains(mode);
    }

    /** The options that result from turning tracking on with these, where it is already on with those. */
    TrackingOptions after(@Nullable TrackingOptions old) {
        String disableFirst =
                " before disabling tracking for this client, and then re-enabling it with a different mode.";
        require(has("bcast") || prefixes.isEmpty(), "PREFIX option requires BCAST mode to be enabled");
        require(old == null || old.has("bcast") == has("bcast"), "You can't switch BCAST mode on/off" + disableFirst);
        require(!has("bcast") || !(has("optin") || has("optout")), "OPTIN and OPTOUT are not compatible with BCAST");
        require(!(has("optin") && has("optout")), "You can't specify both OPTIN mode and OPTOUT mode");
        require(
                old == null || !((has("optin") && old.has("optout")) || (has("optout") && old.has("optin"))),
                "You can't switch OPTIN/OPTOUT mode" + disableFirst);
        List<String> existing = old == null ? List.of() : old.prefixes;
        for (int i = 0; i < prefixes.size(); i++) {
            requireApart(prefixes.get(i), existing, "an existing");
            requireApart(prefixes.get(i), prefixes.subList(i + 1, prefixes.size()), "another provided");
        }
        Set<String> all = new TreeSet<>(existing);
        all.addAll(has("bcast") && prefixes.isEmpty() ? List.of("") : prefixes);
        return new TrackingOptions(modes, redirect, List.copyOf(all));
    }

    private static void requireApart(String prefix, List<String> others, String which) {
        for (String other : others) {
            if (prefix.startsWith(other) || other.startsWith(prefix)) {
                throw new CommandException(
                        "ERR Prefix '%s' overlaps with %s prefix '%s'. Prefixes for a single client must not overlap."
                                .formatted(prefix, which, other));
            }
        }
    }

    private static void require(boolean condition, String error) {
        if (!condition) {
            throw new CommandException("ERR " + error);
        }
    }
}
