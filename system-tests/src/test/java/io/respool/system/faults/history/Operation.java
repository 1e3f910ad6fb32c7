package io.respool.system.faults.history;

import java.util.List;
import java.util.Optional;

/**
 * One thing that a client tried, and what it saw.
 *
 * @param session the client connection, numbered across the run
 * @param place the list, as {@code db/key}, or the channel
 * @param tokens what was written, each unique to the run; for a pop or a subscription, what was received
 * @param reply the bytes of every reply, as far as they came
 * @param expected the bytes that Redis gives directly, where they are known beforehand
 * @param span from before its first byte was sent until after its last reply, or its connection's end; for a
 *     subscription that was undone, until the client asked for that
 */
public record Operation(
        Actor actor,
        int session,
        Kind kind,
        String place,
        List<String> tokens,
        Outcome outcome,
        String reply,
        String expected,
        Span span) {

    public enum Kind {
        /** RPUSH onto a log that many clients share. */
        APPEND,
        /** Two of those in one MULTI. */
        TRANSACTION,
        /** WATCH and LLEN, then an RPUSH in a MULTI. */
        CHECK_AND_SET,
        /** An RPUSH in a script that then returns an error. */
        FAILING_SCRIPT,
        /** A command whose reply shows the database, the protocol or the request that it belongs to. */
        READ,
        /** A write that the client has no right to. */
        FORBIDDEN,
        ENQUEUE,
        DEQUEUE,
        PUBLISH,
        SUBSCRIBE,
        INCREMENT,
        COUNTER_READ,
        /** A SET of a token that soon expires. */
        LEASE,
        LEASE_READ,
        /** A check-and-set of a key that nobody else touches, tried several times. */
        RETRY_LOOP,
        /** Commands that wait or take long by their nature. */
        LONG,
        /** Its reply and what is expected are the first lines in which the two plays differ. */
        EPISODE
    }

    public enum Outcome {
        ANSWERED,
        /** The client was told that nothing happened. */
        REFUSED,
        /** EXEC found a watched key changed, and ran nothing. */
        CONFLICT,
        /** The connection closed first, so it may have run. */
        UNKNOWN,
        /** The client stopped waiting and closed the connection, so it may have run. */
        ABANDONED,
        /** Neither an answer nor a close came. */
        STALLED
    }

    /** Whether a well-behaved client was closed or refused. */
    boolean isHarmToBystander() {
        return actor.habit().manner == Habit.Manner.BYSTANDER
                && (outcome == Outcome.UNKNOWN || outcome == Outcome.REFUSED);
    }

    /** The episode that it played, if any. */
    Optional<Episode> episode() {
        return actor.episodes().stream()
                .filter(each -> kind == Kind.EPISODE && each.name().equals(place))
                .findFirst();
    }

    boolean mayHaveRun() {
        return outcome != Outcome.REFUSED && outcome != Outcome.CONFLICT && kind != Kind.FORBIDDEN;
    }

    @Override
    public String toString() {
        String shown = reply.length() > 200 ? reply.substring(0, 200) + "..." : reply;
        return "%s %s on %s by session %d (%s) at %s, %s: %s"
                .formatted(
                        kind,
                        tokens.stream()
                                .limit(5)
                                .map(token -> token.replaceFirst("-{20,}", "-..."))
                                .toList(),
                        place,
                        session,
                        actor,
                        span,
                        outcome,
                        shown.replace("\r\n", " "));
    }
}
