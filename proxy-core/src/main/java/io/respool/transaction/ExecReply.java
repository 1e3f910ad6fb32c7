package io.respool.transaction;

import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Refusals;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/** Writes the reply of a transaction that has run, serving each of the proxy's own commands in its place. Confined to its client's loop. */
final class ExecReply {
    /** How many elements are written before other clients have a turn. */
    private static final int SLICE = 4096;

    private final Caller client;
    private final Deployment deployment;
    private final List<Queued> queued;
    private final Iterator<Reply> results;
    private final Runnable done;
    private int next;

    ExecReply(Caller client, Deployment deployment, List<Queued> queued, Reply fromRedis, Runnable done) {
        this.deployment = deployment;
        this.client = client;
        this.queued = queued;
        this.done = done;
        results = fromRedis.elements().iterator();
    }

    /** EXEC's reply for a client that was told QUEUED, although Redis may since have refused to queue. */
    static Reply outcomeOf(List<Reply> replies) {
        Reply first = replies.get(0);
        Reply last = replies.get(replies.size() - 1);
        if (first.isError() && first.isAnswered()) {
            return Reply.error(Resp.OWN_ERROR
                    + "Redis refused MULTI, so the commands may have run outside a transaction: " + first.text());
        }
        Reply refusal = Objects.requireNonNullElse(Reply.firstError(replies), last);
        return (last.isError("EXECABORT") && refusal != last) || Refusal.of(last) == Refusal.BUSY
                ? Reply.of(Refusals.ofExec(refusal.text()))
                : last;
    }

    void start() {
        client.reply(Resp.header('*', queued.size()));
        client.state().inExec = true;
        proceed();
    }

    private void proceed() {
        for (int written = 0; next < queued.size(); written++) {
            Queued entry = queued.get(next);
            if (written == SLICE) {
                client.loop().slicer.later(client.sequence().await(this::proceed));
                return;
            }
            next++;
            if (entry.local()) {
                client.sequence().then(() -> client.dispatch().execute(entry.command(), entry.request()));
                client.sequence().then(this::proceed);
                return;
            }
            client.reply(applied(entry, results.next()));
        }
        client.state().inExec = false;
        done.run();
    }

    private byte[] applied(Queued entry, Reply result) {
        if (entry.command().is("select") && !result.isError()) {
            client.state().db = Objects.requireNonNull(
                            Resp.integerOrNull(entry.request().get(1)))
                    .intValue();
        }
        Function<Reply, byte[]> edit = deployment.features().editOf(entry.command(), entry.request());
        return edit == null ? result.bytes() : edit.apply(result);
    }
}
