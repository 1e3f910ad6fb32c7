package io.respool.pubsub;

import io.respool.fanout.Audience;
import io.respool.fanout.FanOut;
import io.respool.fanout.Recipient;
import io.respool.link.Fence;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.node.OwnConnection;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.spare.Spares;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/**
 * MONITOR for any number of clients, from each primary's spare connection. The proxy's own housekeeping is left out.
 * Its state is on the home loop. Any thread may add and remove a client, whose callbacks run on that client's loop.
 */
final class Monitors implements OwnConnection.Listener {
    private static final Pattern HOUSEKEEPING =
            Pattern.compile("\\] \"(HELLO\"|AUTH\"|SELECT\"|COMMAND\"$|ECHO\" \"" + Fence.PREFIX + ")");

    private final Router router;
    private final Spares spares;
    private final Loop home;
    private final FanOut fanOut;
    private final Audience<Recipient> monitors = new Audience<>();
    private final List<Runnable> starting = new ArrayList<>();

    /** The clients that left while MONITOR was starting for them. */
    private final Set<Recipient> leftEarly = new HashSet<>();

    /** The nodes whose present spare link has accepted MONITOR. The loss of any other link is no gap. */
    private final Set<Node> streaming = new HashSet<>();

    private List<Node> nodes = List.of();

    /** Why the start that is under way fails, if it does. */
    private Optional<Reply> failure = Optional.empty();

    Monitors(Router router, Spares spares, FanOut fanOut) {
        this.fanOut = fanOut;
        this.router = router;
        this.spares = spares;
        home = router.upstreams().homeLoop();
    }

    void add(Recipient monitor, Consumer<Optional<Reply>> callback) {
        home.execute(() -> {
            Runnable attach = () -> {
                Optional<Reply> outcome = failure;
                if (outcome.isEmpty() && !leftEarly.remove(monitor)) {
                    monitors.add(monitor);
                }
                fanOut.run(monitor.loop(), () -> callback.accept(outcome));
            };
            if (!nodes.isEmpty() && starting.isEmpty()) {
                attach.run();
            } else if (starting.add(attach) && starting.size() == 1) {
                start();
            }
        });
    }

    private void start() {
        nodes = router.topology().primaries();
        Countdown acks = new Countdown(() -> {
            List.copyOf(starting).forEach(Runnable::run);
            starting.clear();
            leftEarly.clear();
            failure = Optional.empty();
            stopIfUnused();
        });
        for (Node node : nodes) {

            spares.take(node, new Spares.Job(List.of(Resp.command("MONITOR")), acks.then(replies -> {
                if (replies.get(0).isError()) {
                    failure = failure.or(() -> Optional.of(replies.get(0)));
                } else {
                    streaming.add(node);
                    node.spare().expectSilence(true);
                }
            })));
        }
        acks.start();
    }

    /** The task runs after the last line that the client gets. */
    void remove(Recipient monitor, Runnable done) {
        home.execute(() -> {
            if (!monitors.remove(monitor) && !starting.isEmpty()) {
                leftEarly.add(monitor);
            }
            stopIfUnused();
            fanOut.run(monitor.loop(), done);
        });
    }

    private void stopIfUnused() {
        if (monitors.recipients().isEmpty() && starting.isEmpty()) {
            List<Node> used = nodes;
            nodes = List.of();
            streaming.clear();
            used.forEach(spares::giveBack);
        }
    }

    /** Takes a frame that came unasked on a spare connection. */
    @Override
    public boolean push(Node node, Reply frame) {
        if (monitors.recipients().isEmpty()) {
            return true;
        }
        String text = frame.text();
        int origin = text.indexOf("] \"");
        if (origin < 0
                || !HOUSEKEEPING.matcher(text).region(origin, text.length()).lookingAt()) {
            fanOut.send(monitors, frame.bytes(), true);
        }
        return true;
    }

    @Override
    public void lost(Node node) {
        if (streaming.remove(node)) {
            breakOff();
        }
    }

    void moved() {
        if (!nodes.isEmpty() && !nodes.containsAll(router.topology().primaries())) {
            breakOff();
        }
    }

    private void breakOff() {
        if (!starting.isEmpty()) {
            failure = Optional.of(Reply.LOST);
        }
        for (Recipient monitor : List.copyOf(monitors.recipients())) {
            fanOut.cutOff(monitor);
            monitors.remove(monitor);
        }
        stopIfUnused();
    }
}
