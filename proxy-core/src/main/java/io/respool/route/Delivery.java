package io.respool.route;

import io.respool.command.Command;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.upstream.Call;
import io.respool.upstream.Lane;
import io.respool.upstream.Node;
import io.respool.upstream.Relay;
import io.respool.upstream.Session;
import io.respool.upstream.Traffic;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One command, or one transaction, on its way to whichever node serves its slot. Confined to its loop. */
public final class Delivery implements Consumer<List<Reply>> {
    /** Who sends it. */
    public interface Sender {
        /** Runs the task once the sender's earlier commands have been answered. A sender that has none runs it at once. */
        default void inTurn(Runnable resend) {
            resend.run();
        }

        /** Takes one reply for each command. */
        void answered(List<Reply> replies);

        /** Whether the sender has lost an earlier command. */
        default boolean isCutOff() {
            return false;
        }

        /** Whether its client has left, so that it should not outlast an outage. */
        default boolean isAbandoned() {
            return false;
        }

        /** Takes each change in the bytes of reply that are held, as in {@link Call#chargedTo}. */
        default boolean charge(long bytes) {
            return true;
        }

        /** What takes the last reply if that is large, as in {@link Call#relayedBy}. */
        default @Nullable Relay relay() {
            return null;
        }

        /** The client in whose order it stands, if any. */
        default @Nullable Object client() {
            return null;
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
    private @Nullable Redirects redirects;
    private boolean asking;
    private boolean withdrawn;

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
        return of(router, loop, session, slot, command, 0, () -> false, callback);
    }

    /** The same with those traits, which is dropped unsent once the test passes. */
    public static Delivery of(
            Router router,
            Loop loop,
            Session session,
            int slot,
            byte[] command,
            int traits,
            BooleanSupplier cutOff,
            Consumer<Reply> callback) {
        return new Delivery(router, loop, session, new Parcel(slot, command, 1, traits), loop.nanos(), new Sender() {
            @Override
            public boolean isCutOff() {
                return cutOff.getAsBoolean();
            }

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
        return Redirect.of(reply) != null;
    }

    /** The error for what was redirected until the timeout. */
    public static Reply untaken(int slot) {
        return Reply.notSent(NotSent.UNREACHABLE, "no node took slot " + slot + " (see timeout)");
    }

    public void send() {
        sendTo(router.topology().owner(parcel.slot()));
    }

    public void send(Lane lane) {
        byte[] request = asking ? Resp.concat(List.of(Redirects.ASKING, parcel.request())) : parcel.request();
        int traits = redirects == null ? parcel.traits() : parcel.traits() & ~Command.COALESCES;
        call = new Call(request, parcel.commands() + (asking ? 1 : 0), arrivalNanos, this)
                .unless(() -> withdrawn || sender.isCutOff())
                .abandonedIf(sender::isAbandoned)
                .from(sender.client())
                .chargedTo(sender::charge)
                .relayedBy(sender.relay());
        this.lane = lane;
        lane.add(call, traits);
    }

    /** Takes it back if it is still unsent, or is turned back by a redirect. Any thread may call this. */
    public void withdraw() {
        loop.execute(() -> {
            withdrawn = true;
            if (lane != null) {
                lane.purgeSoon();
            }
        });
    }

    private void sendTo(Node node) {
        send(node.data(loop).lane(session, Traffic.ORDINARY));
    }

    @Override
    public void accept(List<Reply> all) {
        List<Reply> replies = asking ? all.subList(1, all.size()) : all;
        if (!replies.get(replies.size() - 1).isError()) {
            sender.answered(replies);
            return;
        }
        if (redirects == null) {
            redirects = new Redirects(router, loop, session, parcel.slot(), parcel.traits(), arrivalNanos);
        }
        redirects.resolve(replies, parcel.request(), call == null ? null : call.sentTo(), new Redirects.Listener() {
            @Override
            public void answered(List<Reply> answers) {
                sender.answered(answers);
            }

            @Override
            public void inTurn(Runnable next) {
                sender.inTurn(next);
            }

            @Override
            public void resend(Node node, boolean ask) {
                asking = ask;
                sendTo(node);
            }
        });
    }
}
