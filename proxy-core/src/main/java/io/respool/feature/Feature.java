package io.respool.feature;

import io.respool.command.Command;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The half of a feature that a pool's clients share. Its other half, if it keeps state for a client, is a {@link ClientPart}. Thread-safe. */
public interface Feature {
    /** Adds its commands to the table. */
    void declare(Handlers handlers);

    /** Takes over the forwarding of a command that no part of its client's has taken, and says whether it did. */
    default boolean takesForwarded(Caller caller, Command command, Request request) {
        return false;
    }

    /** Takes a command from a client that has no login, and says whether it did. */
    default boolean takesWithoutLogin(Peer caller, Command command, Request request) {
        return false;
    }

    /**
     * Is shown commands by which a client may begin or cease to listen, such as SUBSCRIBE, as soon as they have
     * been read. They have not been checked, and their turn may not have come.
     *
     * @param served completes, on the client's loop, once they have been served or are no longer about to be
     */
    default void listenerChanging(Caller caller, List<Statement> commands, CompletableFuture<Void> served) {}

    /** Says whether it holds back commands that are about to be sent. If so it has suspended the client, and runs the task on its loop when they may go. */
    default boolean delays(Caller caller, List<Statement> statements, Runnable proceed) {
        return false;
    }

    /** How the reply to a command that is about to be forwarded must be changed; null if not at all. */
    default @Nullable Function<Reply, byte[]> editOf(Command command, Request request) {
        return null;
    }

    /**
     * Follows up what was sent for a client, doing what Redis would have done within the command. It may suspend the client.
     *
     * @param inTransaction whether these are the commands of an EXEC, which may have been answered already
     */
    default void sent(Caller caller, List<Statement> statements, boolean inTransaction) {}

    /** Adds what it holds to the figures of INFO, by their names there. */
    default void addFigures(Map<String, Integer> figures) {}
}
