package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Batch;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Broadcasts;
import io.respool.route.Delivery;
import io.respool.route.Plan;
import io.respool.route.Slots;
import io.respool.route.Splits;
import io.respool.upstream.Lane;
import io.respool.upstream.Node;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Sends one client's commands to Redis, within its {@link Allowance} and along its {@link Routes}. */
final class Forwarder {
    /** A parcel, for that node or else for the owner of its slot. */
    record Target(Delivery.Parcel parcel, @Nullable Node node) {}

    final Allowance allowance;
    final Routes routes;
    private final Client client;

    Forwarder(Client client) {
        this.client = client;
        allowance = new Allowance(client);
        routes = new Routes(client);
    }

    /** Whether its commands may go to different nodes. */
    boolean routesEach() {
        return client.deployment.upstreams().isCluster() || readsReplicas();
    }

    private boolean readsReplicas() {
        return client.state.readsReplicas || client.deployment.upstreams().readsReplicas();
    }

    /** The traits of the commands whose node cannot be told from their first argument alone. */
    int traitsToSee() {
        if (readsReplicas() || !(allowance.isUnused() || routes.areSimple())) {
            return Command.ANY;
        }
        return client.deployment.upstreams().isCluster() ? Command.NOT_ONE_KEY : 0;
    }

    /** Whether another command may be sent now. */
    boolean isReady() {
        return !client.output.isCatchingUp(client.loop.now())
                && !allowance.isOverRate()
                && (allowance.isUnused()
                        || (allowance.room() > 0 && routes.keepOrder() && !routes.areUnfit(allowance.isBulk())));
    }

    /** How many commands may be sent now. */
    int room() {
        return Math.min(allowance.room(), client.identity.burst());
    }

    /** Sends a run to the primary of its slot, borrowing its bytes. The forwarder must be {@link #isReady ready}. */
    void send(Run run, ByteBuf in, int index, int length, int moreTraits) {
        int traits = sending(run.traits() | moreTraits, run.size(), length, false);
        run.start(length, client.readNanos);
        client.output.reserve(run.slot, client.state.muted);
        routes.to(routes.topology().owner(run.hashSlot())).add(run, in, index, length, traits);
    }

    /** Counts commands as in flight, and returns the traits that their lane is to be told. */
    private int sending(int traits, int commands, int bytes, boolean replicas) {
        boolean first = allowance.isUnused();
        allowance.sent(commands, bytes);
        client.state.wrote(traits, client.deployment);
        if (first) {
            routes.restart(allowance.traffic(traits), replicas);
        }
        return first && commands == 1 ? traits : traits & ~Command.COALESCES;
    }

    void send(Batch batch, Runnable sent) {
        byte[] bytes = Resp.concat(batch.commands());
        if (batch.shown().size() == batch.commands().size() && !routesEach()) {
            sendRun(batch.shown(), bytes, batch.traits(), sent);
            return;
        }
        Delivery.Parcel parcel =
                new Delivery.Parcel(batch.slot(), bytes, batch.commands().size(), batch.traits());
        send(batch.statement().command(), List.of(new Target(parcel, null)), true, batch.merge(), sent);
    }

    /** Sends whole commands to the one primary as a run, when the order allows, and then runs the task. */
    void sendRun(List<Command> commands, byte[] bytes, int moreTraits, Runnable sent) {
        if (!allowance.isUnused() && !routes.keepOrder()) {
            client.afterReplies(() -> sendRun(commands, bytes, moreTraits, sent));
            return;
        }
        Run run = client.clients.newRun(client);
        commands.forEach(command -> run.add(command.id(), command.traits()));
        send(run, Unpooled.wrappedBuffer(bytes), 0, bytes.length, moreTraits);
        sent.run();
    }

    /** The lane of the run that was just sent; null if its commands may go to different nodes. */
    @Nullable
    Lane laneOfRuns() {
        return routesEach() ? null : routes.to(routes.topology().firstPrimary());
    }

    /**
     * Sends one command wherever it belongs, and then runs the task.
     *
     * @param edit changes the reply on its way to the client; null to leave it
     */
    void forward(Command command, Request request, @Nullable Function<Reply, byte[]> edit, Runnable sent) {
        if (edit == null && !routesEach()) {
            sendRun(List.of(command), request.bytes(), 0, sent);
            return;
        }
        Function<Reply, byte[]> finish = edit == null ? Reply::bytes : edit;
        boolean keyed = client.deployment.upstreams().isCluster() && command.acceptsArgumentsOf(request);
        int[] keys = keyed ? Keys.positions(command, request) : new int[0];
        int slot = Slots.of(request, keys);
        Plan plan = slot == Slots.SEVERAL
                ? Splits.plan(command, request, keys)
                : keyed && slot == Slots.NONE
                        ? Broadcasts.plan(client.deployment.router().topology(), command, request)
                        : null;
        if (plan == null) {
            Delivery.Parcel parcel = new Delivery.Parcel(slot, request.bytes(), 1, command.traits());
            send(
                    command,
                    List.of(new Target(parcel, null)),
                    keys.length > 1,
                    replies -> finish.apply(replies.get(0)),
                    sent);
            return;
        }
        int traits = command.traits() & ~Command.COALESCES;
        List<Target> targets = plan.parts().stream()
                .map(part -> new Target(new Delivery.Parcel(part.slot(), part.request(), 1, traits), part.node()))
                .toList();
        send(
                command,
                targets,
                true,
                replies -> finish.apply(Reply.of(plan.merge().apply(replies))),
                sent);
    }

    /**
     * Sends the parts of one command, when the order allows, and then runs the task.
     *
     * @param fragile whether a part may have several keys
     * @param merge makes the client's reply from those to all the parts' commands
     */
    void send(
            Command command,
            List<Target> targets,
            boolean fragile,
            Function<List<Reply>, byte[]> merge,
            Runnable sent) {
        boolean replicas = command.has(Command.READS)
                && !command.has(Command.SAME_SERVER)
                && readsReplicas()
                && client.state.watchedKeys == 0
                && !client.state.isTracking();
        // What covers whole nodes must not overtake an earlier command that is about to be redirected.
        if (!allowance.isUnused()
                && !targets.stream()
                        .allMatch(target -> target.node() == null
                                && routes.keepOrder(target.parcel().slot(), replicas))) {
            client.afterReplies(() -> send(command, targets, fragile, merge, sent));
            return;
        }
        PendingReply slot = client.output.reserve(new PendingReply(), client.state.muted);
        Assembly assembly = new Assembly(client, slot, command.id(), targets.size(), merge);
        for (int i = 0; i < targets.size(); i++) {
            Delivery.Parcel parcel = targets.get(i).parcel();
            int traits = sending(parcel.traits(), parcel.commands(), parcel.request().length, replicas);
            if (fragile && parcel.slot() >= 0) {
                routes.markFragile(parcel.slot());
            }
            Delivery.Parcel sending = new Delivery.Parcel(parcel.slot(), parcel.request(), parcel.commands(), traits);
            assembly.part(i, sending, client.state.session()).send(routes.to(node(targets.get(i), replicas)));
        }
        assembly.start();
        sent.run();
    }

    private Node node(Target target, boolean replicas) {
        if (target.node() != null) {
            return target.node();
        }
        Node owner = routes.owner(target.parcel().slot());
        // A cluster's replica can only answer for its own slots.
        boolean fit =
                target.parcel().slot() >= 0 || !client.deployment.upstreams().isCluster();
        return replicas && fit ? routes.topology().reader(owner, client.id()) : owner;
    }
}
