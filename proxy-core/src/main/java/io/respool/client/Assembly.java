package io.respool.client;

import io.respool.resp.Reply;
import io.respool.route.Delivery;
import io.respool.upstream.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;

/** Collects the replies to the parts of one command, and fills its slot with what they make together. */
final class Assembly {
    private final Client client;
    private final PendingReply slot;
    private final int command;
    private final long arrivalNanos;
    private final Function<List<Reply>, byte[]> merge;
    private final List<List<Reply>> replies;
    private int missing;

    /** {@link #start} must follow, once the parts have been sent. */
    Assembly(Client client, PendingReply slot, int command, int parts, Function<List<Reply>, byte[]> merge) {
        this.client = client;
        this.slot = slot;
        this.command = command;
        this.merge = merge;
        arrivalNanos = client.readNanos;
        replies = new ArrayList<>(Collections.nCopies(parts, List.of()));
        missing = parts + 1;
    }

    /** The delivery of the part of that index, which counts as in flight already. */
    Delivery part(int index, Delivery.Parcel parcel, Session session) {
        return new Delivery(
                client.deployment.router(), client.loop, session, parcel, arrivalNanos, new Delivery.Sender() {
                    @Override
                    public void inTurn(Runnable resend) {
                        client.forwarder.routes.resendInTurn(slot, resend);
                    }

                    @Override
                    public void answered(List<Reply> answers) {
                        client.forwarder.allowance.answered(
                                parcel.commands(),
                                parcel.request().length,
                                answers.get(answers.size() - 1).length());
                        replies.set(index, answers);
                        start();
                    }

                    @Override
                    public boolean isCutOff() {
                        return client.isCutOff();
                    }
                });
    }

    void start() {
        if (--missing > 0) {
            return;
        }
        List<Reply> all = replies.size() == 1
                ? replies.get(0)
                : replies.stream().flatMap(List::stream).toList();
        if (all.contains(Reply.LOST)) {
            client.lifecycle.lose(slot);
            return;
        }
        byte[] reply = merge.apply(all);
        if (reply.length > 0 && reply[0] == '-') {
            client.loop.counters.errors[command]++;
        }
        client.clients.activity.answered(client, command, 1, arrivalNanos);
        client.output.finish(slot, reply);
        client.wakeIfWaiting();
    }
}
