package io.respool.node;

import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import io.respool.command.Capability;
import io.respool.connection.Budget;
import io.respool.connection.Hello;
import io.respool.net.Countdown;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Finds out what one server can do, by commands that change no data. A question that the server cannot answer for now,
 * as while it is busy, stays open. Confined to the home loop.
 */
final class CapabilityProbe {
    private static final byte[] MALFORMED_EXEC = Resp.command("EXEC", "never");
    private static final byte[] MULTI = Resp.command("MULTI");
    private static final String UNLIKE_REDIS = "the server does not refuse EXEC as Redis does";

    enum Question {
        EXEC,
        DATABASES,
        RIGHTS,
        REPLICATION,
        /** Asked after EXEC, on whose answer it depends. */
        TRACKING,
        LIMITS
    }

    /** Sends commands on the control connection. */
    interface Sender {
        void send(List<byte[]> commands, Consumer<List<Reply>> callback);
    }

    private final Node node;
    private final Sender sender;
    private final LimitReader limits;
    private final Set<Question> open = EnumSet.noneOf(Question.class);
    private Capabilities found = Capabilities.UNKNOWN;
    private int execsAsked;

    CapabilityProbe(Node node, Sender sender) {
        this.node = node;
        this.sender = sender;
        limits = new LimitReader(this, sender);
    }

    Capabilities found() {
        return found;
    }

    /** Notes that the capability is there, unless the reply is an error. A passing error tells nothing. */
    void note(Capability capability, Reply reply) {
        if (!reply.isPassingError()) {
            found = found.with(capability, reply.isError() ? reply : null);
        }
    }

    void note(Capability capability, boolean present, String otherwise) {
        found = found.with(capability, present ? null : Reply.error("ERR " + otherwise));
    }

    void note(Limit limit, long value) {
        found = found.with(limit, value);
    }

    /** Takes what a greeting shows. */
    void note(Reply hello) {
        note(Capability.HELLO, Hello.isOwn(hello), "the server has no HELLO");
        note(Capability.RESP3, Hello.protocol(hello) == 3, "the server does not speak RESP3");
    }

    /** Opens every question, for a new link, which may lead to another server. */
    void restart(Reply hello) {
        note(hello);
        open.addAll(EnumSet.allOf(Question.class));
        if (node.control().isUp() && found.has(Capability.TRACKING)) {
            // This is a second login on the same link, whose tracking may be in use. The question would end it.
            open.remove(Question.TRACKING);
        } else {
            found = found.with(Capability.TRACKING, Capabilities.UNKNOWN.refusal(Capability.TRACKING));
        }
    }

    /** What an EXEC was seen to do holds for one link only, since the next may lead to another server. */
    void forgetDiscard() {
        found = found.with(Capability.EXEC_DISCARDS, Capabilities.UNKNOWN.refusal(Capability.EXEC_DISCARDS));
    }

    /** Opens the questions whose answers an operator can change: the limits, and what the proxy's user was denied. */
    void reconsider() {
        open.add(Question.LIMITS);
        reopenIfDenied(Capability.TRACKING, Question.TRACKING);
        reopenIfDenied(Capability.ACL_DRYRUN, Question.RIGHTS);
        reopenIfDenied(Capability.ACL_GETUSER, Question.RIGHTS);
        reopenIfDenied(Capability.INFO, Question.REPLICATION);
    }

    private void reopenIfDenied(Capability capability, Question question) {
        Reply refusal = found.refusal(capability);
        if (refusal != null && refusal.isError("NOPERM")) {
            open.add(question);
        }
    }

    int execsAsked() {
        return execsAsked;
    }

    boolean hasOpenQuestions() {
        return !open.isEmpty();
    }

    /** Asks the open questions at once. The link must be logged in as the proxy, with no request half done. */
    void askOpen(Countdown steps) {
        List<Question> questions = List.copyOf(open);
        open.clear();
        for (Question question : questions) {
            switch (question) {
                case EXEC -> askExec(steps);
                case DATABASES -> askDatabases(steps);
                case RIGHTS -> askRights(steps);
                case REPLICATION -> askReplication(steps);
                case TRACKING -> askTracking(steps);
                case LIMITS -> limits.readAll(steps, () -> open.add(Question.LIMITS));
            }
        }
    }

    /** Reads some of the limits again, with one command. Returns false if there is no way to. */
    boolean rereadLimits(Countdown steps) {
        return limits.readNext(steps);
    }

    /** Even outside a transaction, and for a user who may run nothing, Redis answers a malformed EXEC with EXECABORT. */
    private void askExec(Countdown steps) {
        byte[] mayMulti = Resp.command("ACL", "DRYRUN", node.ownCredentials().user(), "MULTI");
        ask(Question.EXEC, steps, List.of(MALFORMED_EXEC, mayMulti), replies -> {
            noteExec(replies.get(0));
            askMonitor(steps);
            // A user that is known to lack MULTI would only fill the ACL LOG. A client's user is asked when it matters.
            if (found.has(Capability.STRICT_EXEC)
                    && (replies.get(1).isError() || replies.get(1).type() == '+')) {
                ask(Question.EXEC, steps, discardQuestion(), this::noteDiscard);
            }
        });
    }

    /** Aborts a transaction, and commits an empty one to see whether anything is left. No server stays inside one. */
    List<byte[]> discardQuestion() {
        return List.of(MULTI, node.quirks().noOp(), MALFORMED_EXEC, MULTI, Resp.command("EXEC"));
    }

    /** Nothing is shown unless the command was queued, which it is not without rights, or on a full server. */
    void noteDiscard(List<Reply> replies) {
        Reply left = replies.get(4);
        if (replies.get(1).text().equals("QUEUED") && left.isAggregate()) {
            boolean discards = replies.get(2).isError("EXECABORT")
                    && !replies.get(3).isError()
                    && left.elements().isEmpty();
            note(Capability.EXEC_DISCARDS, discards, UNLIKE_REDIS);
            note(Capability.STRICT_EXEC, discards, UNLIKE_REDIS);
            distrustTrackingUnlessRedis();
        }
    }

    private void distrustTrackingUnlessRedis() {
        if (found.has(Capability.TRACKING) && found.lacks(Capability.STRICT_EXEC)) {
            note(Capability.TRACKING, false, "the server is not Redis, and may send invalidations late");
        }
    }

    /** A server that counts arguments refuses this one, which any other might run. */
    private void askMonitor(Countdown steps) {
        found = found.with(Capability.MONITOR, null);
        if (found.has(Capability.STRICT_EXEC)) {
            ask(
                    Question.EXEC,
                    steps,
                    List.of(Resp.command("MONITOR", "never")),
                    replies ->
                            note(Capability.MONITOR, !isUnknownCommand(replies.get(0)), "the server has no MONITOR"));
        }
    }

    static byte[] execQuestion() {
        return MALFORMED_EXEC;
    }

    void noteExec(Reply reply) {
        note(Capability.STRICT_EXEC, reply.isError("EXECABORT"), UNLIKE_REDIS);
    }

    private void askDatabases(Countdown steps) {
        List<byte[]> commands = List.of(
                Resp.select(1),
                node.quirks().logIn(node.ownCredentials()),
                Resp.command("CLIENT", "INFO"),
                Resp.select(0));
        ask(Question.DATABASES, steps, commands, replies -> {
            boolean kept = !replies.get(1).isError() && replies.get(2).text().contains(" db=1 ");
            note(Capability.AUTH_KEEPS_DATABASE, kept, "the server was not seen to keep the database across an AUTH");
            found = found.with(Capability.CLIENT, null);
            if (isUnknownCommand(replies.get(2))) {
                askClient(steps);
            }
        });
    }

    /** Some servers call a subcommand that they lack an unknown command, so the oldest one is tried too. */
    private void askClient(Countdown steps) {
        ask(
                Question.DATABASES,
                steps,
                List.of(Resp.command("CLIENT", "GETNAME")),
                replies ->
                        note(Capability.CLIENT, !isUnknownCommand(replies.get(0)), "the server has no CLIENT command"));
    }

    private void askRights(Countdown steps) {
        String user = node.ownCredentials().user();
        List<byte[]> commands =
                List.of(Resp.command("ACL", "DRYRUN", user, "AUTH", "x"), Resp.command("ACL", "GETUSER", user));
        ask(Question.RIGHTS, steps, commands, replies -> {
            note(Capability.ACL_DRYRUN, replies.get(0));
            note(Capability.ACL_GETUSER, replies.get(1));
        });
    }

    private void askReplication(Countdown steps) {
        ask(Question.REPLICATION, steps, List.of(Resp.command("INFO", "replication")), replies -> {
            Reply info = replies.get(0);
            note(Capability.INFO, info);
            if (info.isError()) {
                note(Capability.REPLICATION_OFFSETS, info);
                return;
            }
            // Redis keeps a backlog whenever it has a replica, and knows each replica's port.
            String replica = info.infoField("slave0");
            boolean placeholder = !replica.isEmpty()
                    && (replica.contains("port=0,")
                            || !info.infoField("repl_backlog_active").equals("1"));
            note(
                    Capability.REPLICATION_OFFSETS,
                    !placeholder && Resp.integerOrNull(info.infoField("master_repl_offset")) != null,
                    "the server's INFO has no true replication offsets");
        });
    }

    /**
     * The proxy relies on an invalidation coming before any later reply. No read can show that, so it is believed only of
     * a server that has behaved as Redis does.
     */
    private void askTracking(Countdown steps) {
        if (!found.has(Capability.RESP3)) {
            found = found.with(Capability.TRACKING, found.refusal(Capability.RESP3));
            return;
        }
        List<byte[]> commands = List.of(
                Resp.command("CLIENT", "TRACKING", "on", "OPTIN"),
                Resp.command("CLIENT", "CACHING", "yes"),
                // Keys may have been armed since a busy server first left the question open.
                node.listener(Budget.Use.CONTROL).holdsState(node)
                        ? node.quirks().noOp()
                        : Resp.command("CLIENT", "TRACKING", "off"));
        sender.send(commands, steps.then(replies -> {
            Reply refusal = Reply.firstError(replies.subList(0, 2));
            if (refusal != null && refusal.isPassingError()) {
                open.add(Question.TRACKING);
            }
            found = found.with(Capability.TRACKING, refusal);
            distrustTrackingUnlessRedis();
        }));
    }

    private void ask(Question question, Countdown steps, List<byte[]> commands, Consumer<List<Reply>> reader) {
        execsAsked += question == Question.EXEC ? 1 : 0;
        sender.send(commands, steps.then(replies -> {
            if (replies.stream().anyMatch(Reply::isPassingError)) {
                open.add(question);
            } else {
                reader.accept(replies);
            }
        }));
    }

    private static boolean isUnknownCommand(Reply reply) {
        return reply.isError("ERR unknown command");
    }
}
