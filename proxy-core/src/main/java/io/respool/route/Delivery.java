package io.respool.route;

import io.respool.command.Command;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.upstream.Call;
import io.respool.upstream.Lane;
import io.respool.upstream.Node;
import io.respool.upstream.Session;
import io.respool.upstream.Traffic;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One command, or one transaction, on its way to whichever node serves its slot. It is sent again only when the answer
 * proves that it did not run, and only to nodes that the cluster itself lists. Confined to its loop.
 */
public final class Delivery implements Consumer<List<Reply>> {
    private static final byte[] ASKING = Resp.command("ASKING");
    private static final String TRY_AGAIN = "TRYAGAIN Multiple keys request during rehashing of slot";

    /** A few hops are normal while a slot moves. Past these, the nodes are given time to agree. */
    private static final int QUICK_HOPS = 3;

    /** Who sends it. */
    public interface Sender {
        /** Runs the task once the sender's earlier commands have been answered. */
        void inTurn(Runnable resend);

        /** Takes one reply for each command. */
        void answered(List<Reply> replies);

        /** Whether the sender has lost an earlier command. */
        default boolean isCutOff() {
            return false;
        }
    }

    /**
     * What is sent.
     *
     * @param traits as for {@link Lane#add}
     */
    public record Parcel(int slot, byte[] request, int commands, int traits) {}

    private final Router router;
    private final Loop loop;
    private final Session session;
    private final Parcel parcel;
    private final long arrivalNanos;
    private final Sender sender;
    private @Nullable Lane lane;
    private @Nullable Call call;
    private boolean asking;
    private int redirects;

    public Delivery(Router router, Loop loop, Session session, Parcel parcel, long arrivalNanos, Sender sender) {
        this.router = router;
        this.loop = loop;
        this.session = session;
        this.parcel = parcel;
        this.arrivalNanos = arrivalNanos;
        this.sender = sender;
    }

    /** A delivery of one command that is in no order with any other. */
    public static Delivery of(
            Router router, Loop loop, Session session, int slot, byte[] command, Consumer<Reply> callback) {
        return new Delivery(router, loop, session, new Parcel(slot, command, 1, 0), System.nanoTime(), new Sender() {
            @Override
            public void inTurn(Runnable resend) {
                resend.run();
            }

            @Override
            public void answered(List<Reply> replies) {
                callback.accept(replies.get(0));
            }
        });
    }

    /** Whether the reply says that the slot is, or may be, on another node. */
    public static boolean isRedirect(Reply reply) {
        return reply.isError("MOVED ")
                || reply.isError("ASK ")
                || reply.isError(TRY_AGAIN)
                || reply.isNotSent(NotSent.NODE_LEFT);
    }

    /** The error for what was redirected until the timeout. */
    public static Reply untaken(int slot) {
        return Reply.notSent(NotSent.UNREACHABLE, "no node took slot " + slot + " (see timeout)");
    }

    public void send() {
        sendTo(router.topology().owner(parcel.slot()));
    }

    public void send(Lane lane) {
        byte[] request = asking ? Resp.concat(List.of(ASKING, parcel.request())) : parcel.request();
        int traits = redirects == 0 ? parcel.traits() : parcel.traits() & ~Command.COALESCES;
        call = new Call(request, parcel.commands() + (asking ? 1 : 0), arrivalNanos, this).unless(sender::isCutOff);
        this.lane = lane;
        lane.add(call, traits);
    }

    /** Takes it back if it is still unsent. Any thread may call this. */
    public void withdraw() {
        loop.execute(() -> {
            if (lane != null && call != null) {
                lane.withdraw(call);
            }
        });
    }

    private void sendTo(Node node) {
        send(node.data(loop).lane(session, Traffic.ORDINARY));
    }

    @Override
    public void accept(List<Reply> all) {
        List<Reply> replies = asking ? all.subList(1, all.size()) : all;
        Reply redirect = replies.get(replies.size() - 1).isError() && parcel.slot() != Slots.WHOLE_NODE
                ? replies.stream().filter(this::redirectsThis).findFirst().orElse(null)
                : null;
        if (redirect == null) {
            sender.answered(replies);
        } else if (redirects < QUICK_HOPS || router.mayWait(arrivalNanos)) {
            follow(redirect);
        } else {
            sender.answered(Collections.nCopies(replies.size(), untaken(parcel.slot())));
        }
    }

    private boolean redirectsThis(Reply reply) {
        if (!isRedirect(reply) || !router.upstreams().isCluster()) {
            return reply.isNotSent(NotSent.NODE_LEFT);
        }
        // A script can return any error, after it has run. Only the exact words for this slot are taken as Redis's.
        String slot =
                parcel.slot() < 0 && (parcel.traits() & Command.SCRIPT) == 0 ? "\\d+" : Integer.toString(parcel.slot());
        return reply.text().matches("(MOVED|ASK) " + slot + " \\S+")
                || reply.text().equals(TRY_AGAIN)
                || reply.isNotSent(NotSent.NODE_LEFT);
    }

    private void follow(Reply redirect) {
        loop.counters.redirects++;
        boolean ask = redirect.isError("ASK ");
        String text = redirect.text();
        Node target = ask || redirect.isError("MOVED ")
                ? router.topology().endpoint(text.substring(text.lastIndexOf(' ') + 1))
                : null;
        if (target == null || !ask) {
            router.requestRefresh();
        }
        if (target != null && !ask && parcel.slot() >= 0 && (parcel.traits() & Command.SCRIPT) == 0) {
            router.moved(parcel.slot(), target);
        }
        boolean atOnce = ++redirects <= QUICK_HOPS && (target != null || redirect.isNotSent(NotSent.NODE_LEFT));
        Runnable resend = () -> {
            asking = ask && target != null;
            sendTo(target == null ? router.topology().owner(parcel.slot()) : target);
        };
        sender.inTurn(atOnce ? resend : () -> loop.after(Router.RETRY_NANOS, resend));
    }
}
