package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.route.Broadcasts;
import io.respool.route.Delivery;
import io.respool.route.Plan;
import io.respool.route.Slots;
import io.respool.route.Splits;
import io.respool.route.Topology;
import io.respool.upstream.Lane;
import io.respool.upstream.Node;
import io.respool.upstream.Pool;
import io.respool.upstream.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Sends one client's commands to Redis, so that they run in its order and it cannot crowd others out.
 *
 * <p>Order: while anything is in flight, the client keeps to one lane for each node. Whatever would change that, such
 * as a new session, a new topology or a redirect, waits until all has been answered.
 *
 * <p>Fairness: it has a window of commands and of bytes in flight. The window shrinks when its replies are large, which
 * is what bounds them, since a shared connection is never left unread.
 */
final class Forwarder {
    private static final int FIRST_WINDOW = 32;
    private static final int NEAR_WINDOW = 256;
    private static final int FAR_WINDOW = 8192;
    private static final long WINDOW_REQUEST_BYTES = 1 << 20;
    private static final long WINDOW_REPLY_BYTES = 8 << 20;
    private static final long CONGESTED_BYTES = 16 << 20;
    private static final long BULK_BYTES = 256 * 1024;
    private static final long BULK_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Client client;

    /** The lane of its runs, and the traffic that it was chosen for. */
    private @Nullable Lane lane;

    private Pool.Traffic traffic = Pool.Traffic.ORDINARY;

    /** The lanes of its commands that were routed one by one, and the topology that routed them. */
    private List<Lane> routes = List.of();

    private @Nullable Topology topology;

    /** Slots with a command of several keys in flight, which may be turned back while a later one succeeds. */
    private @Nullable Set<Integer> fragileSlots;

    private boolean redirected;
    private boolean toReplicas;
    private @Nullable Run spare;
    private int commandsInFlight;
    private long bytesInFlight;
    private int window = FIRST_WINDOW;
    private long bulkUntilNanos = System.nanoTime();
    private int firstWriteGeneration = -1;
    private boolean doubtTold;

    Forwarder(Client client) {
        this.client = client;
    }

    /** Whether each command has to be looked into to find its node. */
    boolean routesEach() {
        return client.services.upstreams().isCluster() || readsReplicas();
    }

    private boolean readsReplicas() {
        return client.identity.readsReplicas || client.services.upstreams().readsReplicas();
    }

    long bytesInFlight() {
        return bytesInFlight;
    }

    /** Whether another command may be sent now. */
    boolean isReady() {
        if (client.output.isCatchingUp(client.loop.now())) {
            return false;
        }
        if (commandsInFlight == 0) {
            return true;
        }
        if (commandsInFlight >= window || bytesInFlight >= WINDOW_REQUEST_BYTES) {
            if (commandsInFlight >= NEAR_WINDOW) {
                bulkUntilNanos = client.loop.now() + BULK_NANOS;
            }
            return false;
        }
        return lane == null
                || (keepsOrder(lane)
                        && lane.waitingBytes() < CONGESTED_BYTES
                        && (traffic == Pool.Traffic.BULK || !isBulk()));
    }

    private boolean keepsOrder(Lane used) {
        return !used.isRetired()
                && client.identity.login() != null
                && used.session().equals(client.identity.session());
    }

    private boolean isBulk() {
        return bulkUntilNanos - client.loop.now() > 0;
    }

    /** How many commands the next run may have. */
    int room() {
        return Math.min(window - commandsInFlight, client.identity.burst());
    }

    Run newRun() {
        Run run = spare;
        spare = null;
        return run == null ? new Run(client) : run;
    }

    void recycle(Run run) {
        spare = run;
    }

    /** Sends a run to the one primary, borrowing its bytes. The forwarder must be {@link #isReady ready}. */
    void send(Run run, ByteBuf in, int index, int length, int moreTraits) {
        int traits = sending(run.traits() | moreTraits, run.size(), length);
        Lane chosen = lane;
        if (chosen == null || commandsInFlight == run.size()) {
            Pool.Traffic wanted = traffic(traits);
            if (chosen == null || wanted != traffic || !keepsOrder(chosen)) {
                traffic = wanted;
                chosen = client.services
                        .router()
                        .topology()
                        .home()
                        .pool(client.loop)
                        .lane(client.identity.session(), wanted);
                lane = chosen;
            }
            routes = List.of();
        }
        run.start(length, client.readNanos);
        client.output.reserve(run.slot, client.dispatcher.isMuted());
        chosen.add(run, in, index, length, traits);
    }

    /** Counts commands as in flight, and returns the traits that their lane is to be told. */
    private int sending(int traits, int commands, int bytes) {
        boolean alone = commandsInFlight == 0 && commands == 1;
        commandsInFlight += commands;
        bytesInFlight += bytes;
        if (bytes > BULK_BYTES) {
            bulkUntilNanos = client.loop.now() + BULK_NANOS;
            client.worker.watchMemoryOf(client);
        }
        wrote(traits);
        return alone ? traits : traits & ~Command.COALESCES;
    }

    /** Notes commands with those traits, for the sake of a later WAIT. */
    void wrote(int traits) {
        if ((firstWriteGeneration < 0 || doubtTold) && (traits & (Command.WRITES | Command.SCRIPT)) != 0) {
            doubtTold = false;
            firstWriteGeneration = client.services.hub().generation();
        }
    }

    /** Whether a primary may have lost any of its writes since the last WAIT. The doubt stands until it writes again. */
    boolean takeDoubtOfWrites() {
        boolean doubt = firstWriteGeneration >= 0
                && firstWriteGeneration != client.services.hub().generation();
        doubtTold = doubt;
        firstWriteGeneration = doubt ? firstWriteGeneration : -1;
        return doubt;
    }

    private Pool.Traffic traffic(int traits) {
        if ((traits & (Command.WRITES | Command.SCRIPT | Command.MAY_REPLICATE)) != 0
                && client.services.roster().areWritesPaused(client.loop.now())) {
            return Pool.Traffic.PAUSED;
        }
        if (isBulk()) {
            return Pool.Traffic.BULK;
        }
        return (traits & Command.FENCED) != 0 ? Pool.Traffic.SCRIPTS : Pool.Traffic.ORDINARY;
    }

    void answered(int commands, int requestBytes, long replyBytes) {
        commandsInFlight -= commands;
        bytesInFlight -= requestBytes;
        if (replyBytes > BULK_BYTES * commands) {
            bulkUntilNanos = client.loop.now() + BULK_NANOS;
        }
        if (replyBytes * window > WINDOW_REPLY_BYTES * commands) {
            window = (int) Math.max(1, WINDOW_REPLY_BYTES * commands / replyBytes);
        } else if (commandsInFlight + commands >= window) {
            window = Math.min(8 * window, widestWindow());
        }
    }

    /** Enough to keep a distant Redis busy: a command for every two microseconds of the round trip. */
    private int widestWindow() {
        long roundTripNanos = client.services.router().topology().home().roundTripNanos();
        return (int) Math.max(NEAR_WINDOW, Math.min(FAR_WINDOW, roundTripNanos / 2000));
    }

    /** Sends whole commands to the one primary as a run, when the order allows, and then runs the task. */
    void sendRun(List<Command> commands, byte[] bytes, int moreTraits, Runnable sent) {
        if (commandsInFlight > 0 && (lane == null || !keepsOrder(lane))) {
            client.afterReplies(() -> sendRun(commands, bytes, moreTraits, sent));
            return;
        }
        Run run = newRun();
        commands.forEach(command -> run.add(command.id(), command.traits()));
        send(run, Unpooled.wrappedBuffer(bytes), 0, bytes.length, moreTraits);
        sent.run();
    }

    /** The lane of the run that was just sent; null if commands are routed one by one. */
    @Nullable
    Lane laneOfRuns() {
        return routesEach() ? null : lane;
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
        int slot = Slots.NONE;
        int[] keys = {};
        Plan plan = null;
        if (client.services.upstreams().isCluster() && command.acceptsArgumentsOf(request)) {
            keys = Keys.positions(command, request);
            slot = Slots.of(request, keys);
            plan = slot == Slots.SEVERAL
                    ? Splits.plan(command, request, keys)
                    : slot == Slots.NONE
                            ? Broadcasts.plan(client.services.router().topology(), command, request)
                            : null;
        }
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
        Function<List<Reply>, byte[]> merge = plan.merge();
        int traits = command.traits() & ~Command.COALESCES;
        List<Target> targets = plan.parts().stream()
                .map(part -> new Target(new Delivery.Parcel(part.slot(), part.request(), 1, traits), part.node()))
                .toList();
        send(command, targets, true, replies -> finish.apply(Reply.of(merge.apply(replies))), sent);
    }

    /** A parcel, for that node or else for the owner of its slot. */
    record Target(Delivery.Parcel parcel, @Nullable Node node) {}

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
        Topology current = client.services.router().topology();
        boolean replicas = command.has(Command.READS) && readsReplicas() && client.dispatcher.mayReadStale();
        if (commandsInFlight == 0) {
            topology = current;
            routes = List.of();
            fragileSlots = null;
            redirected = false;
            toReplicas = replicas;
            lane = routesEach() || lane == null || !keepsOrder(lane) ? null : lane;
        } else if (!mayFollow(current, targets, replicas)) {
            client.afterReplies(() -> send(command, targets, fragile, merge, sent));
            return;
        }
        Assembly assembly = new Assembly(command, targets.size(), merge);
        for (int i = 0; i < targets.size(); i++) {
            Delivery.Parcel parcel = targets.get(i).parcel();
            Node node = targets.get(i).node();
            if (node == null) {
                node = replicas && parcel.slot() >= (client.services.upstreams().isCluster() ? 0 : Slots.NONE)
                        ? current.reader(current.owner(parcel.slot()), client.id)
                        : current.owner(parcel.slot());
            }
            if (fragile && parcel.slot() >= 0) {
                fragileSlots = fragileSlots == null ? new HashSet<>() : fragileSlots;
                fragileSlots.add(parcel.slot());
            }
            int traits = sending(parcel.traits(), parcel.commands(), parcel.request().length);
            Delivery.Parcel sending = traits == parcel.traits()
                    ? parcel
                    : new Delivery.Parcel(parcel.slot(), parcel.request(), parcel.commands(), traits);
            new Delivery(
                            client.services.router(),
                            client.loop,
                            client.identity.session(),
                            sending,
                            client.readNanos,
                            assembly.part(i, parcel))
                    .send(laneTo(node, traits));
        }
        assembly.finishIfWhole();
        sent.run();
    }

    private boolean mayFollow(Topology current, List<Target> targets, boolean replicas) {
        if (!routesEach()) {
            return lane != null && keepsOrder(lane);
        }
        if (redirected || current != topology || replicas != toReplicas || lane != null) {
            return false;
        }
        for (Lane used : routes) {
            if (!keepsOrder(used)) {
                return false;
            }
        }
        for (Target target : targets) {
            // What covers whole nodes must not overtake an earlier command that is about to be redirected.
            if (target.node() != null
                    || (fragileSlots != null
                            && fragileSlots.contains(target.parcel().slot()))) {
                return false;
            }
        }
        return true;
    }

    private Lane laneTo(Node node, int traits) {
        if (lane != null) {
            return lane;
        }
        for (Lane used : routes) {
            if (used.node() == node) {
                return used;
            }
        }
        Session session = client.identity.session();
        traffic = traffic(traits);
        Lane chosen = node.pool(client.loop).lane(session, traffic);
        if (routesEach()) {
            routes = routes.isEmpty() ? new ArrayList<>(4) : routes;
            routes.add(chosen);
        } else {
            lane = chosen;
        }
        return chosen;
    }

    /** Collects the replies to the parts of one command, and fills its slot. */
    private final class Assembly {
        private final Slot slot = client.output.reserve(new Slot(), client.dispatcher.isMuted());
        private final long arrivalNanos = client.readNanos;
        private final Command command;
        private final Function<List<Reply>, byte[]> merge;
        private final List<List<Reply>> replies;
        private int missing;

        Assembly(Command command, int parts, Function<List<Reply>, byte[]> merge) {
            this.command = command;
            this.merge = merge;
            replies = new ArrayList<>(Collections.nCopies(parts, List.of()));
            missing = parts + 1;
        }

        Delivery.Sender part(int index, Delivery.Parcel parcel) {
            return new Delivery.Sender() {
                @Override
                public void inTurn(Runnable resend) {
                    redirected = true;
                    client.output.whenFirst(slot, resend);
                }

                @Override
                public void answered(List<Reply> answers) {
                    Forwarder.this.answered(
                            parcel.commands(),
                            parcel.request().length,
                            answers.get(answers.size() - 1).length());
                    replies.set(index, answers);
                    finishIfWhole();
                }

                @Override
                public boolean isCutOff() {
                    return client.isCutOff();
                }
            };
        }

        void finishIfWhole() {
            if (--missing > 0) {
                return;
            }
            List<Reply> all = replies.size() == 1
                    ? replies.get(0)
                    : replies.stream().flatMap(List::stream).toList();
            if (all.contains(Reply.LOST)) {
                client.lose(slot);
                return;
            }
            byte[] reply = merge.apply(all);
            if (reply.length > 0 && reply[0] == '-') {
                client.loop.counters.errors[command.id()]++;
            }
            client.worker.activity.answered(client, command.id(), 1, arrivalNanos);
            client.output.finish(slot, reply);
            client.wakeIfWaiting();
        }
    }
}
