package io.respool.route;

import io.respool.resp.Reply;
import io.respool.upstream.Node;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * How a command that no one node can answer is served: the parts to send, and how their replies become one.
 *
 * @param merge is given one reply for each part, in their order
 * @param prerequisite if not null, nothing is sent: this is run, and once it calls back the command is planned again
 */
public record Plan(
        List<Part> parts,
        Function<List<Reply>, byte[]> merge,
        @Nullable Consumer<Runnable> prerequisite) {

    Plan(List<Part> parts, Function<List<Reply>, byte[]> merge) {
        this(parts, merge, null);
    }

    /**
     * One command of a plan.
     *
     * @param node where it goes; null for the owner of the slot
     */
    public record Part(int slot, @Nullable Node node, byte[] request) {}

    /** A plan that sends nothing. */
    static Plan answer(byte[] reply) {
        return new Plan(List.of(), replies -> reply);
    }

    static Plan after(Consumer<Runnable> prerequisite) {
        return new Plan(List.of(), replies -> new byte[0], prerequisite);
    }

    static Plan toEach(List<Node> nodes, byte[] request, Function<List<Reply>, byte[]> merge) {
        return new Plan(
                nodes.stream()
                        .map(node -> new Part(Slots.WHOLE_NODE, node, request))
                        .toList(),
                merge);
    }

    /** A merge that gives the first error, if there is one, in place of its own result. */
    static Function<List<Reply>, byte[]> unlessFailed(Function<List<Reply>, byte[]> merge) {
        return replies -> replies.stream()
                .filter(Reply::isError)
                .findFirst()
                .map(Reply::bytes)
                .orElseGet(() -> merge.apply(replies));
    }
}
