package io.respool.feature;

import io.respool.command.Command;
import io.respool.resp.Reply;
import java.util.List;
import java.util.function.Function;

/**
 * Commands that go to one node together, for one command of a client's.
 *
 * @param statement what it counts as in the statistics
 * @param slot that of its keys, or {@code Slots.NONE}
 * @param traits those of its commands together, as for {@link Lane#add}
 * @param shown its last commands, whose replies stream to the client as they are, provided that each reply before the
 *     very last is a status and that one is no error. If it is empty, nothing streams
 * @param merge otherwise makes the client's reply from all the replies, which are then held whole
 * @param inner the commands that an EXEC runs, for the statistics
 */
public record Batch(
        Statement statement,
        int slot,
        List<byte[]> commands,
        int traits,
        List<Command> shown,
        Function<List<Reply>, byte[]> merge,
        List<Statement> inner) {
    public Batch(
            Statement statement,
            int slot,
            List<byte[]> commands,
            int traits,
            List<Command> shown,
            Function<List<Reply>, byte[]> merge) {
        this(statement, slot, commands, traits, shown, merge, List.of());
    }
}
