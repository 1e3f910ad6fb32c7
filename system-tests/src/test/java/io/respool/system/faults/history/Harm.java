package io.respool.system.faults.history;

import io.respool.system.faults.history.Operation.Outcome;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** What a client with its own connection to Redis may suffer in a stretch of a run. A proxied client may suffer no more. */
public record Harm(Span span, Set<Effect> effects) {
    /** How far apart a client and its twin may meet the same accident, since each meets it at its next command. */
    private static final int SLACK_MILLIS = 2000;

    public enum Effect {
        /** A connection is destroyed, with the replies that are on their way. */
        LOSS,
        CLOSE,
        REFUSAL,
        /** The proxy has used up buffer-limit. It refuses all but small requests, and closes the clients that hold most. */
        NO_ROOM,
        WRITES_WAIT,
        READS_WAIT,
        /** Redis, or the way to it, is busy for a moment. That excuses no long wait. */
        BRIEF_WAIT,
        /** A watch aborts with no conflict. */
        ABORT,
        /** What can be heard on one node alone, such as a shard channel, has moved to another. */
        UNSUBSCRIPTION,
        /** The commands of two clients run in another order than they were sent. */
        REORDERING
    }

    /** What the well-behaved ones of these direct clients met. Real time is too uneven to judge by. */
    public static List<Harm> seenBy(List<Operation> direct) {
        Harm ofRealTime = new Harm(
                Span.ALWAYS, EnumSet.of(Effect.WRITES_WAIT, Effect.READS_WAIT, Effect.ABORT, Effect.REORDERING));
        Stream<Harm> met = direct.stream()
                .filter(Operation::isHarmToBystander)
                .map(operation -> new Harm(
                        operation.span().widenedBy(SLACK_MILLIS),
                        operation.outcome() == Outcome.UNKNOWN
                                ? EnumSet.of(Effect.CLOSE, Effect.REFUSAL)
                                : EnumSet.of(Effect.REFUSAL)));
        return Stream.concat(Stream.of(ofRealTime), met).toList();
    }

    boolean explains(Effect effect, Span other) {
        return effects.contains(effect) && span.overlaps(other);
    }
}
