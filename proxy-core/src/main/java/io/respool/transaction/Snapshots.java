package io.respool.transaction;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Statement;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.tracking.KeyTracker;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Runs a transaction of reads without queuing them. Before 7.4, a Redis that is out of memory queues nothing, though it
 * still runs the reads that a direct client had queued in time. So the keys are watched and read, and an empty
 * transaction then proves that they did not change meanwhile.
 */
final class Snapshots {
    private Snapshots() {}

    /** Whether the commands depend on nothing but the keys that they name. */
    static boolean canReplace(List<Statement> statements) {
        return statements.stream()
                        .allMatch(entry ->
                                entry.command().is("ping") || entry.command().has(Command.COALESCES))
                && keys(statements).size() <= KeyTracker.MOST_KEYS;
    }

    static List<byte[]> commands(List<Statement> statements) {
        List<String> keys = keys(statements);
        List<byte[]> commands =
                new ArrayList<>(List.of(keys.isEmpty() ? Resp.command("PING") : Resp.command("WATCH", keys)));
        statements.forEach(entry -> commands.add(entry.request().bytes()));
        commands.add(Commit.MULTI);
        commands.add(Commit.EXEC);
        return commands;
    }

    /** What EXEC would have answered; empty if the replies are not proved to be of one moment. */
    static Optional<Reply> outcome(List<Reply> replies) {
        return replies.get(0).isError() || !replies.get(replies.size() - 1).isAggregate()
                ? Optional.empty()
                : Optional.of(Reply.of(Resp.array(replies.subList(1, replies.size() - 2).stream()
                        .map(Reply::bytes)
                        .toList())));
    }

    private static List<String> keys(List<Statement> statements) {
        return statements.stream()
                .flatMap(entry -> Keys.of(entry.command(), entry.request()).stream())
                .toList();
    }
}
