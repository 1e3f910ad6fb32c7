package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.respool.activity.Usage;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Batch;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Sending;
import io.respool.feature.Statement;
import io.respool.lane.Lane;
import io.respool.memory.Share;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Plan;
import io.respool.route.Router;
import io.respool.route.Slots;
import io.respool.route.Splits;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Sends one client's commands to Redis, within its {@link SendWindow} and along its {@link Routes}. */
final class Forwarder implements Sending {
    /** So little is part of what any connection costs. */
    private static final int SMALL_BYTES = 1024;

    private static final Reply NO_ROOM =
            Reply.notSent(NotSent.NO_ROOM, "no room to hold more requests for Redis (see buffer-limit)");

    /** A batch, for that node or else for the owner of its slot. */
    private record Target(Batch batch, @Nullable Node node) {}

    /** The client, as far as it matters here. */
    interface Owner extends Caller {
        /** Runs a step of a command, answering for it if it fails. */
        void guarded(Runnable step);

        void wakeIfWaiting();
    }

    // Its runs use these too.
    final Owner client;
    final Router router;
    final Output output;
    final Lifecycle lifecycle;
    final Routes routes;
    final Usage usage;

    private final Deployment deployment;
    private final Loop loop;
    private final SendWindow sendWindow;
    private final Runs runs;
    private final LargeRequests largeRequests;

    Forwarder(Owner client, LoopClients shared, Output output, Lifecycle lifecycle, Routes routes, Usage usage) {
        this.client = client;
        this.output = output;
        this.lifecycle = lifecycle;
        this.routes = routes;
        this.usage = usage;
        deployment = shared.deployment;
        loop = shared.loop;
        runs = shared.runs;
        largeRequests = shared.largeRequests;
        router = deployment.router();
        sendWindow = new SendWindow(loop, router);
    }

    Run newRun() {
        return runs.take(this);
    }

    /** Whether a large request of its is on its way to a Redis that answers. */
    boolean isSendingLarge() {
        return sendWindow.hasLargeRequest() && !routes.areDelayed();
    }

    /** Counts commands as no longer in flight. */
    void answered(int commands, int requestBytes, long replyBytes) {
        sendWindow.answered(commands, requestBytes, replyBytes);
        if (requestBytes > Input.PAUSE_BYTES) {
            loop.atEndOfTurn(() -> largeRequests.advance(loop));
        }
    }

    /** Gives a reply its bytes, made from Redis's replies, and finishes it. */
    void answer(PendingReply reply, int command, Function<List<Reply>, byte[]> merge, List<Reply> replies) {
        client.guarded(() -> {
            byte[] bytes = merge.apply(replies);
            if (bytes.length > 0 && bytes[0] == '-') {
                usage.failed(command);
            }
            output.finish(reply, bytes);
        });
        client.wakeIfWaiting();
    }

    @Override
    public boolean wasRedirected() {
        return routes.wasRedirected();
    }

    /** Whether its commands may go to different nodes. */
    private boolean routesEach() {
        return router.routesByKey() || readsReplicas();
    }

    private boolean readsReplicas() {
        return client.state().readsReplicas || deployment.upstreams().readsReplicas();
    }

    /** The traits of the commands whose node cannot be told from their first argument alone. */
    int traitsToSee() {
        if (readsReplicas() || !(sendWindow.isUnused() || routes.areSimple())) {
            return Command.ANY;
        }
        return router.routesByKey() ? Command.NOT_ONE_KEY : 0;
    }

    /** Whether another command may be sent now. */
    boolean isReady() {
        return !output.isCatchingUp(loop.now())
                && (sendWindow.isUnused()
                        || (sendWindow.room() > 0 && routes.keepOrder() && !routes.areUnfit(sendWindow.isBulk())));
    }

    /** How many commands may be sent now. */
    int room() {
        return sendWindow.room();
    }

    /** Sends a run of plain commands to the primary of its slot, borrowing its bytes. The forwarder must be {@link #isReady ready}. */
    void send(Run run, ByteBuf in, int index, int length) {
        int traits = start(run, length, false);
        Lane lane = routes.to(routes.topology().owner(run.slot()));
        if (!refuseIfNoRoom(run, lane, length)) {
            lane.add(run, in, index, length, traits);
        }
    }

    /**
     * While the pool's memory is full, what would wait for an outage or behind other requests gets an error, which loses less
     * than a close would. A queue that fits in the eighth that is left is not what fills it. Unread replies do, and a refusal
     * would keep the ledger from ever closing their clients.
     */
    private boolean refuseIfNoRoom(Run run, Lane lane, int bytes) {
        Share share = loop.subledger.share;
        if (bytes <= SMALL_BYTES
                || !share.isFull()
                || !(lane.isDelayed() || lane.unansweredBytes() > share.bytes() / 8)) {
            return false;
        }
        share.countOverflow(loop.now());
        run.refuse(NO_ROOM);
        return true;
    }

    /** Counts a run as in flight, and returns the traits that its lane is to be told. */
    private int start(Run run, int bytes, boolean replicas) {
        boolean first = sendWindow.isUnused();
        sendWindow.sent(run.size(), bytes);
        client.state().wrote(run.traits(), deployment);
        if (first) {
            routes.restart(sendWindow.traffic(run.traits()), replicas);
        }
        run.start(bytes);
        return first && run.size() == 1 ? run.traits() : run.traits() & ~Command.COALESCES;
    }

    @Override
    public @Nullable Lane lane() {
        return routesEach() ? null : routes.to(routes.topology().firstPrimary());
    }

    @Override
    public void send(Command command, Request request, @Nullable Function<Reply, byte[]> edit, Runnable sent) {
        Statement statement = new Statement(command, request);
        Function<Reply, byte[]> finish = edit == null ? Reply::bytes : edit;
        boolean keyed = router.routesByKey() && command.acceptsArgumentsOf(request);
        int[] keys = keyed ? Keys.positions(command, request) : new int[0];
        int slot = Slots.of(request, keys);
        Plan plan = slot == Slots.SEVERAL
                ? Splits.plan(command, request, keys)
                : keyed && slot == Slots.NONE ? router.broadcasts().plan(command, request) : null;
        if (plan != null && plan.prerequisite() != null) {
            plan.prerequisite().accept(client.sequence().await(() -> send(command, request, edit, sent)));
            return;
        }
        if (plan == null) {
            Batch batch = new Batch(
                    statement,
                    slot,
                    List.of(request.bytes()),
                    command.traits(),
                    edit == null ? List.of(command) : List.of(),
                    replies -> finish.apply(replies.get(0)));
            send(statement, List.of(new Target(batch, null)), keys.length > 1, null, sent);
            return;
        }
        Function<List<Reply>, byte[]> merge =
                replies -> finish.apply(Reply.of(plan.merge().apply(replies)));
        List<Target> targets = plan.parts().stream()
                .map(part -> new Target(
                        new Batch(
                                statement,
                                part.slot(),
                                List.of(part.request()),
                                command.traits() & ~Command.COALESCES,
                                List.of(),
                                merge),
                        part.node()))
                .toList();
        send(statement, targets, true, () -> new Assembly(this, statement, plan, merge), sent);
    }

    @Override
    public void send(Batch batch, Runnable sent) {
        send(batch.statement(), List.of(new Target(batch, null)), true, null, sent);
    }

    /**
     * Sends what one command of the client's has become, when the order allows, and then runs the task.
     *
     * @param fragile whether a batch may have several keys
     * @param assembler makes what collects the replies to all the batches; null if there is one, which answers itself
     */
    private void send(
            Statement statement,
            List<Target> targets,
            boolean fragile,
            @Nullable Supplier<Assembly> assembler,
            Runnable sent) {
        Command command = statement.command();
        // A replica's answer will not do for a read that a WATCH or a cache relies on.
        boolean replicas = command.has(Command.READS)
                && !command.has(Command.SAME_SERVER)
                && readsReplicas()
                && client.state().watchedKeys == 0
                && !client.state().isTracking();
        // What covers whole nodes must not overtake an earlier command that is about to be redirected.
        if (!sendWindow.isUnused() && !keepOrder(targets, replicas)) {
            client.sequence().afterReplies(() -> send(statement, targets, fragile, assembler, sent));
            return;
        }
        Assembly assembly = assembler == null ? null : assembler.get();
        for (int i = 0; i < targets.size(); i++) {
            Batch batch = targets.get(i).batch();
            Run run = assembly == null ? newRun() : new Run().takenBy(this);
            run.carry(batch, routesEach());
            if (assembly != null) {
                run.joinAssembly(assembly, i);
            }
            int bytes = Resp.length(batch.commands());
            int traits = start(run, bytes, replicas);
            if (fragile && batch.slot() >= 0) {
                routes.markFragile(batch.slot());
            }
            // The ledger may have chosen this client for closing, and then there is no room for a copy.
            loop.subledger.closeEvicted();
            if (lifecycle.isCutOff()) {
                run.lost();
            } else {
                Lane lane = routes.to(node(targets.get(i), replicas));
                if (!refuseIfNoRoom(run, lane, bytes)) {
                    run.addTo(lane, batch.commands(), traits);
                }
            }
        }
        if (assembly != null) {
            assembly.partDone();
        }
        sent.run();
    }

    private boolean keepOrder(List<Target> targets, boolean replicas) {
        for (Target target : targets) {
            if (target.node() != null || !routes.keepOrder(target.batch().slot(), replicas)) {
                return false;
            }
        }
        return true;
    }

    private Node node(Target target, boolean replicas) {
        if (target.node() != null) {
            return target.node();
        }
        Node owner = routes.owner(target.batch().slot());
        // A cluster's replica can only answer for its own slots.
        boolean fit = target.batch().slot() >= 0 || !router.routesByKey();
        return replicas && fit ? routes.topology().reader(owner, client.id()) : owner;
    }
}
