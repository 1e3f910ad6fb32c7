package io.respool.stats;

import java.util.Comparator;
import java.util.List;
import java.util.Locale;

/**
 * What keeps clients from being served well just now.
 *
 * @param problems the gravest first; empty when all is well
 */
public record Health(List<Problem> problems) {

    /** The kinds of problem, the gravest first. */
    public enum Reason {
        /** Redis refuses the user or password in the upstream URL. */
        LOGIN_REFUSED,
        /** A node cannot be reached, or no primary is known. */
        UNREACHABLE,
        /** A connection that the proxy needs cannot be had. */
        NO_CONNECTION,
        /** A script has run for so long that Redis answers BUSY. */
        BUSY,
        /** A node is connected but has stopped answering. */
        STALLED,
        /** Redis has reached maxmemory, and refuses writes. */
        OUT_OF_MEMORY,
        /** Redis refuses commands because of some other state, such as a failed save. */
        REFUSING,
        /** The proxy has as many clients as it may, and refuses more. */
        MAX_CLIENTS,
        /** A node's address has led the proxy's connections to different servers. */
        SEVERAL_SERVERS,
        /** A feature has no room for more keys in Redis's tracking table. */
        TRACKING_FULL,
        /** Clients wait on more keys than the proxy can poll in good time. */
        POLLING_BEHIND,
        /** The pool has used up its share of buffer-limit, and the others leave it no more. */
        BUFFER_LIMIT,
        /** The proxy has lately caught an exception that only a fault in it explains. */
        INTERNAL_ERROR;

        public String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /**
     * One problem.
     *
     * @param reason the label of a {@link Reason}
     * @param node the address of the node that has it; empty if it is the whole pool's
     * @param detail a sentence for the operator
     */
    public record Problem(String pool, String reason, String node, String detail) {
        Reason kind() {
            return Reason.valueOf(reason.toUpperCase(Locale.ROOT));
        }
    }

    public Health {
        problems = problems.stream().sorted(Comparator.comparing(Problem::kind)).toList();
    }

    public boolean has(Reason reason) {
        return problems.stream().anyMatch(problem -> problem.kind() == reason);
    }
}
