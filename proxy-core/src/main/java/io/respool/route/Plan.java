package io.respool.route;

import io.respool.node.Node;
import io.respool.resp.Reply;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * How a command that no one node can answer is served: the parts to send, and how their replies become one.
 *
 * @param merge is given one reply for each part, in their order
 * @param prerequisite if not null, nothing is sent: this is run, and once it calls back the command is planned again
 * @param heirs for a node that has left before its part was sent, gives the one that takes the part; null if none does
 */
public record Plan(
        List<Part> parts,
        Function<List<Reply>, byte[]> merge,
        @Nullable Consumer<Runnable> prerequisite,
        Function<Node, @Nullable Node> heirs) {

    Plan(List<Part> parts, Function<List<Reply>, byte[]> merge) {
        this(parts, merge, null, left -> null);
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
        return new Plan(List.of(), replies -> new byte[0], prerequisite, left -> null);
    }

    static Plan toEach(List<Node> nodes, byte[] request, Function<List<Reply>, byte[]> merge) {
        return new Plan(
                nodes.stream()
                        .map(node -> new Part(Slots.WHOLE_NODE, node, request))
                        .toList(),
                merge);
    }

    Plan withHeirs(Function<Node, @Nullable Node> others) {
        return new Plan(parts, merge, prerequisite, others);
    }

    /** The node that takes that part, now that its own has left; null if none does. */
    public @Nullable Node heir(int part) {
        Node left = parts.get(part).node();
        return left == null ? null : heirs.apply(left);
    }

    /** A merge that gives the first error, if there is one, in place of its own result. */
    static Function<List<Reply>, byte[]> unlessFailed(Function<List<Reply>, byte[]> merge) {
        return replies -> {
            Reply error = Reply.firstError(replies);
            return error == null ? merge.apply(replies) : error.bytes();
        };
    }
}
