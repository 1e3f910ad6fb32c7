package io.respool.client;

import io.respool.feature.Statement;
import io.respool.resp.Reply;
import io.respool.route.Plan;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;

/** Collects the replies to the parts of a command that goes to several nodes, and gives its client what they make together. */
final class Assembly {
    final PendingReply reply;
    final Plan plan;

    private final Forwarder via;
    private final Statement statement;
    private final Function<List<Reply>, byte[]> merge;
    private final List<Reply> replies;
    private int missing;
    private long charged;

    /** {@link #partDone} must follow once more, when the parts have been sent. */
    Assembly(Forwarder via, Statement statement, Plan plan, Function<List<Reply>, byte[]> merge) {
        this.via = via;
        this.statement = statement;
        this.merge = merge;
        this.plan = plan;
        int parts = plan.parts().size();
        reply = via.output.reserve(new PendingReply());
        replies = new ArrayList<>(Collections.nCopies(parts, Reply.LOST));
        missing = parts + 1;
    }

    void add(int part, Reply answer) {
        long bytes = (long) RedirectBuffer.COPIES * answer.length();
        charged += bytes;
        replies.set(part, via.client.account().charge(bytes) ? answer : Reply.LOST);
        partDone();
    }

    void partDone() {
        if (--missing > 0) {
            return;
        }
        boolean lost = replies.stream().anyMatch(Reply::isLost);
        via.output.served(statement, List.of(), lost);
        if (lost) {
            via.output.lose(reply);
        } else {
            via.answer(reply, statement.command().id(), merge, replies);
        }
        via.client.account().release(charged);
    }
}
