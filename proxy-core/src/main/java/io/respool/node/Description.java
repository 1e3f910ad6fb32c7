package io.respool.node;

import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import io.respool.command.Capability;
import io.respool.command.Listing;
import io.respool.config.Settings;
import io.respool.connection.Endpoint;
import io.respool.connection.Hello;
import io.respool.connection.Upstreams;
import io.respool.net.Countdown;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Keeps what the pool knows of its server up to date from one primary: its release, role, commands and limits. The
 * commands are listed again when its modules change. Confined to the home loop.
 */
final class Description {
    private final Node node;
    private final Upstreams upstreams;
    private final CapabilityProbe probe;
    private final CapabilityProbe.Sender sender;

    /** The {@link Hello#commandSet} for which the commands were listed; empty if they have not been. */
    private String listedFor = "";

    /** The names in the allow setting when they were. */
    private List<String> allowed = List.of();

    Description(Node node, CapabilityProbe probe, CapabilityProbe.Sender sender) {
        this.node = node;
        this.probe = probe;
        this.sender = sender;
        upstreams = node.upstreams;
    }

    void forget() {
        listedFor = "";
    }

    boolean isOutdated() {
        return isSource() && (listedFor.isEmpty() || !allowed.equals(allowedNow()));
    }

    private boolean isSource() {
        return node.role() != Endpoint.Role.REPLICA;
    }

    private List<String> allowedNow() {
        return upstreams.settings().get(Settings.ALLOW);
    }

    /** Asks for the server's role and modules, with one command. */
    void read(Countdown steps) {
        Capabilities found = probe.found();
        boolean byHello = found.has(Capability.HELLO);
        byte[] question = byHello ? Resp.command("HELLO", found.has(Capability.RESP3) ? "3" : "2") : Hello.INFO;
        long sent = upstreams.homeLoop().nanos();
        sender.send(List.of(question), steps.then(replies -> {
            Reply reply = replies.get(0);
            if (!reply.isPassingError()) {
                node.measured(sent);
            }
            if (byHello ? reply.isAggregate() : !reply.isPassingError()) {
                take(byHello ? reply : Hello.from(reply), steps);
            }
        }));
    }

    void take(Reply hello, Countdown steps) {
        if (!isSource()) {
            return;
        }
        if (!isOutdated() && listedFor.equals(Hello.commandSet(hello))) {
            upstreams.learn(server -> server.greetedBy(hello));
            return;
        }
        List<String> names = allowedNow();
        List<byte[]> questions = new ArrayList<>(List.of(Resp.command("COMMAND")));
        names.forEach(name -> questions.add(Resp.command("COMMAND", "INFO", name)));
        sender.send(questions, steps.then(replies -> {
            if (replies.get(0).isAnswered()) {
                listedFor = replies.stream().anyMatch(Reply::isPassingError) ? "" : Hello.commandSet(hello);
                allowed = names;
                Map<String, Reply> renamed = new HashMap<>();
                for (int i = 0; i < names.size(); i++) {
                    renamed.put(names.get(i), replies.get(i + 1));
                }
                take(hello, new Listing(replies.get(0), renamed));
            }
        }));
    }

    void take(Reply hello, Listing listing) {
        probe.note(Capability.COMMAND, listing.commands());
        upstreams.learn(server -> server.capableOf(probe.found()).describedBy(hello, listing));
    }

    /** A request may go to any node, so the lowest of their limits holds for the pool. */
    void publish(Capabilities capabilities) {
        upstreams.learn(server -> (isSource() && node.holdsData() ? server.capableOf(capabilities) : server)
                .limitedTo(lowest(Limit.BULK_BYTES), lowest(Limit.QUERY_BUFFER_BYTES)));
    }

    private long lowest(Limit limit) {
        return node.nodes.all().stream()
                .flatMapToLong(each -> each.control().capabilities().limit(limit).stream())
                .filter(value -> value > 0)
                .min()
                .orElse(-1);
    }
}
