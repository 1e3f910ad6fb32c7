package io.respool.pubsub;

import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.spare.Spares;
import io.respool.upstream.Fence;
import io.respool.upstream.Node;
import io.respool.upstream.OwnConnection;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/**
 * MONITOR for any number of clients, from each primary's spare connection. The proxy's own housekeeping is left out.
 * Any thread may call it; its state and its callbacks are on the home loop.
 */
public final class Monitors implements OwnConnection.Listener {
    private static final Pattern HOUSEKEEPING =
            Pattern.compile("\\] \"(HELLO\"|AUTH\"|SELECT\"|COMMAND\"$|ECHO\" \"" + Fence.PREFIX + ")");

    /** A client, called on its own loop. */
    public interface Monitor {
        Loop loop();

        void line(byte[] frame);

        /** Commands may have been missed. */
        void gap();
    }

    private final Router router;
    private final Spares spares;
    private final Loop home;
    private final Set<Monitor> monitors = new LinkedHashSet<>();
    private final List<Runnable> starting = new ArrayList<>();
    private List<Node> nodes = List.of();
    private Optional<Reply> failure = Optional.empty();

    Monitors(Router router, Spares spares) {
        this.router = router;
        this.spares = spares;
        home = router.upstreams().homeLoop();
    }

    public void add(Monitor monitor, Consumer<Optional<Reply>> callback) {
        home.execute(() -> {
            Runnable attach = () -> {
                if (failure.isEmpty()) {
                    monitors.add(monitor);
                }
                callback.accept(failure);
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
        failure = Optional.empty();
        Countdown acks = new Countdown(() -> {
            List.copyOf(starting).forEach(Runnable::run);
            starting.clear();
            stopIfUnused();
        });
        for (Node node : nodes) {
            Runnable acked = acks.add();
            spares.take(node, new Spares.Job(List.of(Resp.command("MONITOR")), replies -> {
                failure = failure.or(() -> Optional.of(replies.get(0)).filter(Reply::isError));
                node.spare().expectSilence(true);
                acked.run();
            }));
        }
        acks.start();
    }

    public void remove(Monitor monitor) {
        home.execute(() -> {
            monitors.remove(monitor);
            stopIfUnused();
        });
    }

    private void stopIfUnused() {
        if (monitors.isEmpty() && starting.isEmpty()) {
            List<Node> used = nodes;
            nodes = List.of();
            used.forEach(spares::giveBack);
        }
    }

    /** Takes a frame that came unasked on a spare connection. */
    @Override
    public boolean push(Node node, Reply frame) {
        String text = frame.text();
        int origin = text.indexOf("] \"");
        if (origin < 0
                || !HOUSEKEEPING.matcher(text).region(origin, text.length()).lookingAt()) {
            if (!monitors.stream()
                    .allMatch(monitor -> monitor.loop().offer(() -> monitor.line(frame.bytes()), frame.length()))) {
                breakOff();
            }
        }
        return true;
    }

    @Override
    public void lost(Node node) {
        if (nodes.contains(node)) {
            breakOff();
        }
    }

    void moved() {
        if (!nodes.isEmpty() && !nodes.containsAll(router.topology().primaries())) {
            breakOff();
        }
    }

    private void breakOff() {
        failure = Optional.of(Reply.LOST);
        monitors.forEach(monitor -> monitor.loop().execute(monitor::gap));
        monitors.clear();
        stopIfUnused();
    }
}
