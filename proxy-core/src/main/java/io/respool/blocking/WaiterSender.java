package io.respool.blocking;

import io.respool.command.Command;
import io.respool.command.Server;
import io.respool.lane.Lane;
import io.respool.link.Relay;
import io.respool.link.Session;
import io.respool.link.Traits;
import io.respool.memory.Holding;
import io.respool.net.Loop;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Router;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Sends commands for one waiter on a client loop's data connections, in order. The waiter's right to its blocking
 * command has been checked. Confined to that loop; callbacks never run within the call.
 *
 * @param lane where they go; null for any lane to the key's node
 */
record WaiterSender(
        Router router, Waiter waiter, Loop loop, @Nullable Lane lane) {
    /** The name under which {@link Denials} remembers a twin. */
    static final String TWIN = "twin";

    /**
     * A command for the node of a key.
     *
     * @param forWaiter whether it is dropped unsent if the wait ends first
     */
    private record Order(
            String key,
            byte[] command,
            int traits,
            boolean forWaiter,
            @Nullable Relay relay) {}

    /** Sends a read that can be done without. A denial is noted, so that it is not sent again for a while. */
    void read(String name, List<String> keys, Consumer<Reply> callback) {
        deliver(waiter.session, new Order(keys.get(0), Resp.command(name, keys), 0, false, null), reply -> {
            waiter.denials.note(name, reply, loop.now());
            callback.accept(reply);
        });
    }

    /** Sends a command that takes data for the waiter, unless its wait ends first. */
    void take(String name, String key, byte[] command, @Nullable Relay relay, Consumer<Reply> callback) {
        int traits = waiter.command.consumes() ? Command.WRITES | Traits.POPS : 0;
        send(name, new Order(key, command, traits, true, relay), callback);
    }

    /** Sends a command whatever becomes of the waiter. */
    void send(String name, String key, byte[] command, int traits, Consumer<Reply> callback) {
        send(name, new Order(key, command, traits, false, null), callback);
    }

    /** Sends a command as the waiter's user. If that user may use the database but not this command, the proxy's own runs it. */
    private void send(String name, Order order, Consumer<Reply> callback) {
        if (waiter.denials.has(name, loop.now())) {
            sendAsProxy(order, callback);
            return;
        }
        deliver(waiter.session, order, reply -> {
            if (reply.isError("NOPERM")
                    && !reply.isError(Server.DATABASE_DENIED)
                    && router.topology().firstPrimary().control().isPrivileged()
                    && waiter.denials.note(name, reply, loop.now())) {
                sendAsProxy(order, callback);
            } else {
                callback.accept(reply);
            }
        });
    }

    private void sendAsProxy(Order order, Consumer<Reply> callback) {
        new WaiterSender(router, waiter, loop, null)
                .deliver(waiter.session.as(router.upstreams().ownCredentials()), order, callback);
    }

    private void deliver(Session session, Order order, Consumer<Reply> callback) {
        assert loop.isCurrent();
        boolean first = waiter.state() == Waiter.State.ENTERING;
        Delivery delivery =
                new Delivery(router, loop, session, router.topology().slot(order.key), order.command, order.traits);
        // The reply is not charged to its client. If that is closed meanwhile, what was popped is still needed, to be
        // put back.
        Holding reading = new Holding(loop.subledger, (order.traits & Traits.POPS) != 0, () -> {});
        delivery.send(
                lane,
                call -> call.chargedTo(bytes -> reading.charge(bytes)
                                && reading.held() <= loop.subledger.limit() / (waiter.isGone() ? 2 : 1))
                        .unless(() -> order.forWaiter && waiter.isCutOff())
                        // A write that puts something back outlasts the client.
                        .abandonedIf(() -> waiter.isGone() && (order.forWaiter || (order.traits & Command.WRITES) == 0))
                        // A first attempt follows nothing that is in flight, and counts as its client's while writes
                        // are paused.
                        .from(first ? waiter : null)
                        .relayedBy(order.relay),
                callback);
        if (order.forWaiter) {
            waiter.onEndOfWait(delivery::purge);
        }
    }

    /** Whether the command did not run, for a reason that should pass. */
    static boolean isRefusedForNow(Reply reply) {
        return reply.isNotSent() || Refusal.of(reply) != null;
    }
}
