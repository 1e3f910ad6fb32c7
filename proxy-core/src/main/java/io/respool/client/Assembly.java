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

    private final Client client;
    private final Statement statement;
    private final Function<List<Reply>, byte[]> merge;
    private final List<Reply> replies;
    private int missing;
    private long charged;

    /** {@link #partDone} must follow once more, when the parts have been sent. */
    Assembly(Client client, Statement statement, Plan plan, Function<List<Reply>, byte[]> merge) {
        this.client = client;
        this.statement = statement;
        this.merge = merge;
        this.plan = plan;
        int parts = plan.parts().size();
        reply = client.output.reserve(new PendingReply());
        replies = new ArrayList<>(Collections.nCopies(parts, Reply.LOST));
        missing = parts + 1;
    }

    void add(int part, Reply answer) {
        long bytes = (long) Screen.COPIES * answer.length();
        charged += bytes;
        replies.set(part, client.account.charge(bytes) ? answer : Reply.LOST);
        partDone();
    }

    void partDone() {
        if (--missing > 0) {
            return;
        }
        boolean lost = replies.stream().anyMatch(Reply::isLost);
        client.served(statement, List.of(), lost);
        if (lost) {
            client.lifecycle.lose(reply);
        } else {
            client.answer(reply, statement.command().id(), merge, replies);
        }
        client.account.release(charged);
    }
}
