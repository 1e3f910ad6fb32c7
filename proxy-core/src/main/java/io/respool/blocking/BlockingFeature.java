package io.respool.blocking;

import io.respool.command.BlockingCommand;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Handler;
import io.respool.feature.Handlers;
import io.respool.feature.Interceptor;
import io.respool.feature.PartKey;
import io.respool.feature.Statement;
import io.respool.lane.Lane;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.Request;
import io.respool.route.Router;
import io.respool.spare.Spares;
import io.respool.stats.Views;
import io.respool.tracking.KeyTracker;
import io.respool.tracking.TrackingFeature;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Blocking commands, and serving their waiters right after a command that gives them data, as Redis does. */
public final class BlockingFeature implements Interceptor, KeyTracker.Listener {
    private static final long LONGEST_HOLD_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final WaitQueues queues;
    private final Loop home;
    private final Spares spares;
    private final Leftovers leftovers;
    private final QueueFigures figures;
    private final Poller poller;
    private final PartKey<BlockedClient> parts;

    public BlockingFeature(Deployment deployment, KeyTracker tracker, Spares spares, TrackingFeature tracking) {
        Router router = deployment.router();
        home = deployment.upstreams().homeLoop();
        this.spares = spares;
        queues = new WaitQueues(deployment.features().names);
        leftovers = new Leftovers(router, queues);
        figures = new QueueFigures(router, queues);
        Attempts attempts = new Attempts(router, tracker, spares, queues, leftovers, figures);
        parts = deployment
                .features()
                .newPartKey(
                        BlockedClient.class,
                        caller -> new BlockedClient(caller, deployment, attempts, queues, tracking.of(caller)));
        tracker.listen(this);
        router.onMove(this::disarmAll);
        poller = new Poller(router, queues);
        home.execute(() -> home.startTicking(poller::tick));
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.serve(
                        (caller, command, request) -> parts.of(caller).block(command, request),
                        BlockingCommand.NAMES.toArray(String[]::new))
                .inMulti(Handler.InMulti.SENT_TO_REDIS);
        handlers.observe("swapdb");
    }

    @Override
    public int traitsToSee() {
        return queues.hasWaiters() ? Command.WAKES : 0;
    }

    @Override
    public int traitsToSeeUnnamed() {
        return 0;
    }

    @Override
    public boolean needsToSee(Caller caller, Command command, Request request) {
        if (!command.has(Command.NOT_ONE_KEY)) {
            return request.size() > 1 && queues.isWanted(request.get(1));
        }
        for (int position : Keys.positions(command, request)) {
            if (queues.isWanted(request.get(position))) {
                return true;
            }
        }
        return false;
    }

    /**
     * A push waits until the real block of a client that has left is over. Otherwise Redis could serve that block and see its
     * close in one turn, which loses the element.
     */
    @Override
    public boolean delays(Caller caller, List<Statement> statements, Runnable proceed) {
        if (!queues.hasWaiters() || spares.blocks() == 0) {
            return false;
        }
        CompletableFuture<?>[] abandoned = keysWoken(statements).stream()
                .flatMap(key -> queues.on(key).stream())
                .flatMap(queue -> queue.abandonedBlocks().stream())
                .map(gone -> gone.resolved)
                .toArray(CompletableFuture<?>[]::new);
        if (abandoned.length == 0) {
            return false;
        }
        CompletableFuture<Void> over = CompletableFuture.allOf(abandoned);
        over.thenRun(caller.sequence().await(proceed));
        caller.loop().after(LONGEST_HOLD_NANOS, () -> over.complete(null));
        return true;
    }

    /** Each key once, or a wide transaction would cost its pushes times the queues on their key. */
    private static Set<String> keysWoken(List<Statement> statements) {
        Set<String> woken = new LinkedHashSet<>(2);
        for (Statement sent : statements) {
            Command command = sent.command();
            if (command.is("blmove") || command.is("brpoplpush")) {
                woken.addAll(sent.request().size() > 2 ? List.of(sent.request().get(2)) : List.of());
            } else if (command.has(Command.WAKES)) {
                for (int position : Keys.positions(command, sent.request())) {
                    woken.add(sent.request().get(position));
                }
            }
        }
        return woken;
    }

    @Override
    public void sent(Caller caller, List<Statement> statements, boolean inTransaction) {
        if (!queues.hasWaiters()) {
            return;
        }
        // A transaction may select another database, and MOVE and COPY may name one.
        boolean anyDb = inTransaction;
        for (Statement sent : statements) {
            anyDb |= sent.command().is("move") || sent.command().is("copy");
            if (sent.command().is("swapdb")) {
                settle(caller, queues);
                return;
            }
        }
        List<WaitQueue> unserved = new ArrayList<>();
        for (String key : keysWoken(statements)) {
            for (WaitQueue queue : queues.on(key)) {
                if (queue.size() > 0
                        && (anyDb || queue.db == caller.state().db)
                        && (inTransaction || !follow(caller, statements.get(0), queue))) {
                    unserved.add(queue);
                }
            }
        }
        if (!unserved.isEmpty()) {
            settle(caller, unserved);
        }
    }

    /** Holds the client's next command until these queues have served the waiters that they can. */
    private static void settle(Caller caller, Iterable<WaitQueue> woken) {
        caller.sequence().afterReplies(() -> {
            Countdown served = new Countdown(caller.sequence().await(() -> {}));
            caller.loop().slicer.each(woken, queue -> queue.settle(served), served::start);
        });
    }

    /** After a simple push, the attempts for its waiters can follow in its lane, and nothing has to be waited for. Returns false if the pusher must {@link #settle}. A push of another type wakes nobody. */
    private boolean follow(Caller caller, Statement push, WaitQueue queue) {
        int arguments = push.request().size() - 2;
        String type = switch (push.command().name()) {
            case "lpush", "rpush" -> "list";
            case "zadd" -> "zset";
            case "xadd" -> "stream";
            default -> "";
        };
        if (!type.equals(queue.type)) {
            return !type.isEmpty();
        }

        Lane lane = caller.sending().lane();
        int elements = queue.isStream() ? 1 : Math.max(0, type.equals("zset") ? arguments / 2 : arguments);
        return lane != null
                && queue.follow(lane, elements, waiter -> {
                    String destination = waiter.command.destination();
                    return waiter.session.equals(lane.session())
                            && !waiter.denials.has(
                                    WaiterSender.TWIN, caller.loop().now())
                            && (destination == null || !queues.isWanted(destination));
                });
    }

    @Override
    public void addFigures(Map<String, Integer> info) {
        info.put("real_blocks", spares.blocks());
        info.put("total_blocking_keys", queues.countKeys(queue -> true));
        info.put("total_blocking_keys_on_nokey", queues.countKeys(WaitQueue::isGroup));
    }

    /** How much later than due the keys that Redis does not report on are looked at. Any thread may ask. */
    public long pollDelayMillis() {
        return TimeUnit.NANOSECONDS.toMillis(poller.delayNanos());
    }

    /** Whether nobody waits, and nothing is on its way to being put back. */
    public boolean isIdle() {
        return !queues.hasWaiters() && leftovers.isEmpty();
    }

    /** Up to that many of the keys that blocking commands have named lately, with their lengths. Any thread may ask. */
    public CompletableFuture<List<Views.Queue>> queues(int rows) {
        return figures.view(rows);
    }

    @Override
    public void invalidate(List<String> keys) {
        keys.forEach(key -> queues.on(key).forEach(WaitQueue::changed));
    }

    @Override
    public void flushed(Node node) {
        disarmAll();
    }

    @Override
    public void lost(Node node) {
        disarmAll();
    }

    @Override
    public void ready(Node node) {
        disarmAll();
    }

    @Override
    public boolean needsReports() {
        return queues.hasWaiters();
    }

    private void disarmAll() {
        home.slicer.each(queues, WaitQueue::disarm, () -> {});
    }
}
