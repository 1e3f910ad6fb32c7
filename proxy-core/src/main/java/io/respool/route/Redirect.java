package io.respool.route;

import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * An answer which says that a command did not run, and belongs on another node or at a later time. A script can return
 * the same words after it has run; {@link Redirects} tells the two apart.
 *
 * @param slot as the answer names it; {@link Slots#NONE} if it names none
 * @param endpoint the host and port that it names; empty if none
 */
public record Redirect(Kind kind, int slot, String endpoint) {
    private static final Pattern POINTING = Pattern.compile("(MOVED|ASK) (\\d{1,5}) (\\S+)");
    private static final String TRY_AGAIN = "TRYAGAIN Multiple keys request during rehashing of slot";

    public enum Kind {
        MOVED,
        ASK,
        TRYAGAIN,
        /** The proxy's own: the node left the topology before the command was written. */
        NODE_LEFT
    }

    /** Whether the reply says that the slot is, or may be, on another node. */
    public static boolean is(Reply reply) {
        return of(reply) != null;
    }

    /** The error for what was redirected until the timeout. */
    public static Reply untaken(int slot) {
        return Reply.notSent(NotSent.UNREACHABLE, "no node took slot " + slot + " (see timeout)");
    }

    /** Null if the reply is no redirect. */
    public static @Nullable Redirect of(Reply reply) {
        if (reply.isNotSent(NotSent.NODE_LEFT)) {
            return new Redirect(Kind.NODE_LEFT, Slots.NONE, "");
        }
        if (!reply.isAnswered() || !reply.isError()) {
            return null;
        }
        Matcher pointing = POINTING.matcher(reply.text());
        if (pointing.matches()) {
            return new Redirect(
                    Kind.valueOf(pointing.group(1)), Integer.parseInt(pointing.group(2)), pointing.group(3));
        }
        return reply.text().equals(TRY_AGAIN) ? new Redirect(Kind.TRYAGAIN, Slots.NONE, "") : null;
    }
}
