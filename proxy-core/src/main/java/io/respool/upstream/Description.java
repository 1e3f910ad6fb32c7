package io.respool.upstream;

import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import io.respool.command.Capability;
import io.respool.config.Settings;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;

/**
 * Keeps what the pool knows of its server up to date from one primary: its release, role, commands and limits. The
 * commands are listed again when its modules change. Confined to the home loop.
 */
final class Description {
    private final Node node;
    private final Upstreams upstreams;
    private final Survey survey;
    private final Survey.Sender sender;

    /** The {@link Hello#commandSet} for which the commands were listed; empty if they have not been. */
    private String listedFor = "";

    /** The names in the allow setting when they were. */
    private List<String> allowed = List.of();

    Description(Node node, Survey survey, Survey.Sender sender) {
        this.node = node;
        this.survey = survey;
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
        return node.role() != Node.Role.REPLICA;
    }

    private List<String> allowedNow() {
        return upstreams.settings().get(Settings.ALLOW);
    }

    /** Asks for the server's role and modules, with one command. */
    void read(Steps steps) {
        Capabilities found = survey.found();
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

    void take(Reply hello, Steps steps) {
        if (!isSource()) {
            return;
        }
        if (!isOutdated() && listedFor.equals(Hello.commandSet(hello))) {
            upstreams.greet(hello);
            return;
        }
        List<String> names = allowedNow();
        sender.send(List.of(Resp.command("COMMAND")), steps.then(replies -> {
            Reply listed = replies.get(0);
            if (listed.isAnswered()) {
                listedFor = listed.isPassingError() ? "" : Hello.commandSet(hello);
                allowed = names;
                take(hello, listed);
            }
        }));
    }

    /** Takes the answers to HELLO and COMMAND. */
    void take(Reply hello, Reply listed) {
        survey.note(Capability.COMMAND, listed);
        upstreams.describe(hello, listed);
    }

    /** A request may go to any node, so the lowest of their limits holds for the pool. */
    void publish() {
        upstreams.limit(lowest(Limit.BULK_BYTES), lowest(Limit.QUERY_BUFFER_BYTES));
    }

    private long lowest(Limit limit) {
        return upstreams.nodes().stream()
                .flatMapToLong(each -> each.control().capabilities().limit(limit).stream())
                .filter(value -> value > 0)
                .min()
                .orElse(-1);
    }
}
