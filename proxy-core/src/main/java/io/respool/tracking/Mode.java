package io.respool.tracking;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * What a client has asked for with CLIENT TRACKING and CLIENT CACHING. Immutable.
 *
 * @param options null while tracking is off
 * @param cachingSaid whether a CLIENT CACHING holds for the next command or transaction
 */
record Mode(@Nullable TrackingOptions options, boolean cachingSaid) {
    static final Mode OFF = new Mode(null, false);
    private static final int MOST_PREFIXES = 4096;

    boolean isOn() {
        return options != null;
    }

    boolean has(String word) {
        return options != null && options.has(word);
    }

    /** The id of the client that gets the invalidations: 0 for this one, and -1 while tracking is off. */
    long redirect() {
        return options == null ? -1 : options.redirect();
    }

    List<String> prefixes() {
        return options == null ? List.of() : options.prefixes();
    }

    /** Whether the keys that the command reads are to be remembered. */
    boolean tracks(Command command) {
        return isOn() && !has("bcast") && command.has(Command.READS | Command.SCRIPT) && has("optin") == cachingSaid;
    }

    /** The mode after a CLIENT TRACKING. It throws Redis's error for a bad one. */
    Mode afterTracking(Request request, LongPredicate clientExists) {
        if (request.size() > 2 * MOST_PREFIXES || (prefixes().size() > MOST_PREFIXES && request.size() > 3)) {
            throw CommandException.own("a client can track at most " + MOST_PREFIXES + " prefixes");
        }
        TrackingOptions asked = TrackingOptions.parse(request, clientExists);
        return switch (request.keyword(2)) {
            case "on" -> new Mode(asked.after(options), cachingSaid);
            case "off" -> OFF;
            default -> throw CommandException.syntax();
        };
    }

    /** The mode after a CLIENT CACHING. It throws Redis's error for a bad one. */
    Mode afterCaching(Request request) {
        String answer = request.keyword(2);
        if (!isOn()) {
            throw new CommandException(
                    "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled");
        }
        if (!answer.equals("yes") && !answer.equals("no")) {
            throw CommandException.syntax();
        }
        if (!has(answer.equals("yes") ? "optin" : "optout")) {
            throw new CommandException("ERR CLIENT CACHING %s is only valid when tracking is enabled in %s mode."
                    .formatted(answer.equals("yes") ? "YES" : "NO", answer.equals("yes") ? "OPTIN" : "OPTOUT"));
        }
        return new Mode(options, true);
    }

    /** The mode once the command that CLIENT CACHING was for has run. */
    Mode afterCommand() {
        return cachingSaid ? new Mode(options, false) : this;
    }

    /** The reply to CLIENT TRACKINGINFO. */
    byte[] info(boolean redirectBroken, int protocol) {
        List<String> flags = new ArrayList<>(List.of(isOn() ? "on" : "off"));
        for (String word : options == null ? List.<String>of() : options.modes()) {
            flags.add(word);
            if (cachingSaid && word.startsWith("opt")) {
                flags.add(word.equals("optin") ? "caching-yes" : "caching-no");
            }
        }
        if (redirectBroken) {
            flags.add("broken_redirect");
        }
        return Resp.map(
                List.of(
                        Resp.bulk("flags"), Resp.set(Resp.bulks(flags), protocol),
                        Resp.bulk("redirect"), Resp.integer(redirect()),
                        Resp.bulk("prefixes"), Resp.array(Resp.bulks(prefixes()))),
                protocol);
    }
}
