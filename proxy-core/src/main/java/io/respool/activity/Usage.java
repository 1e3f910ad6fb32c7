package io.respool.activity;

import io.respool.auth.Login;
import io.respool.feature.ClientState;
import io.respool.feature.Peer;
import io.respool.feature.Statement;
import io.respool.local.ClientInfo;
import io.respool.node.Node;
import io.respool.resp.Printable;
import io.respool.route.Slots;
import io.respool.stats.Views;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * What one client has done. Counting adds to plain fields; every two seconds they are <i>settled</i>, that is, moved to
 * the totals of the client's user and name. Confined to its loop.
 */
public final class Usage {
    /** What a client does in this many commands, before it has logged in or named itself, counts under what it becomes. */
    private static final int HANDSHAKE_COMMANDS = 8;

    /** A client that has sent this many commands may take one of the places that {@link Groups} keeps for busy ones. */
    private static final int BUSY_COMMANDS = 100;

    /** A request this large may be slow by its size alone. */
    private static final int BULK_COMMANDS = 100;

    private static final long BULK_BYTES = 1 << 20;

    /** When the client was last read from. Its commands are timed from then. */
    public long readNanos;

    /** The id of its latest command; -1 before the first. */
    public int lastCommand = -1;

    final Peer peer;

    /** Its index among the loop's unsettled clients; -1 if it is not one. */
    int unsettledAt = -1;

    private final Activity activity;
    private final Rate rate = new Rate();
    private @Nullable Trace unbounded;
    private @Nullable Login login;
    private String user = "";
    private String rawName = "";
    private String name = "";
    private long settledCommands;
    private long settledErrors;
    private boolean closed;

    // What has not been settled yet.
    private long commands;
    private long errors;
    private long bytesIn;
    private long bytesOut;
    private long nanos;

    Usage(Activity activity, Peer peer) {
        this.activity = activity;
        this.peer = peer;
    }

    public void read(long bytes) {
        followIdentity();
        activity.counters.bytesIn += bytes;
        bytesIn += bytes;
        touch();
    }

    public void wrote(long bytes) {
        activity.counters.bytesOut += bytes;
        bytesOut += bytes;
        touch();
    }

    /** Counts commands that are about to be served. */
    public void counted(int lastId, int count) {
        lastCommand = lastId;
        activity.loop.pacer.count(count);
        followIdentity();
        commands += count;
        touch();
    }

    /** Counts an error reply to the command with that id. */
    public void failed(int command) {
        activity.counters.countError(command);
        errors++;
        touch();
    }

    /** Notes that a request is on its way. {@link #answered} or {@link #lost} must follow before the trace is used again. */
    public void sent(Trace trace, int count, long requestBytes, long arrivalNanos) {
        trace.commands = count;
        trace.requestBytes = requestBytes;
        trace.arrivalNanos = arrivalNanos;
        if (trace.cost() == Trace.UNBOUNDED && unbounded == null) {
            unbounded = trace;
        }
    }

    /**
     * Notes that a request has all its replies.
     *
     * @param timedCommand the id of the command, picked at random from the request, whose latency stands for all
     * @param node where it ran; null if it was never sent
     */
    public void answered(Trace trace, int timedCommand, long replyBytes, long sentNanos, @Nullable Node node) {
        long took = end(trace);
        activity.counters.latencyMicros(timedCommand).record(took / 1000, trace.commands);
        if (took > activity.slowNanos) {
            recordSlow(trace, replyBytes, sentNanos, node, node == null ? "unsent" : "answered");
        }
        if (replyBytes >= LargeReplies.BYTES * trace.commands) {
            activity.pool.largeReplies.record(who(), trace.command().name(), trace.commands, trace.key(), replyBytes);
        }
    }

    /** Notes that a request's replies will never come. */
    public void lost(Trace trace, long sentNanos, @Nullable Node node) {
        if (end(trace) > activity.slowNanos) {
            recordSlow(trace, 0, sentNanos, node, node == null ? "unsent" : "lost");
        }
    }

    /**
     * Notes the end of a command that a feature sent to Redis in its own way.
     *
     * @param inner the commands that it ran, as EXEC does
     */
    public void served(Statement statement, List<Statement> inner, boolean lost) {
        long arrivalNanos = readNanos;
        Trace trace = activity.servedTrace;
        trace.nameAfter(statement, inner);
        Node node = peer.deployment()
                .router()
                .topology()
                .owner(peer.deployment().router().routesByKey() ? trace.slot() : Slots.NONE);
        long sentNanos = activity.pausedNanos - arrivalNanos > 0 ? activity.pausedNanos : arrivalNanos;
        sent(trace, 1, 0, arrivalNanos);
        if (lost) {
            lost(trace, sentNanos, node);
        } else {
            answered(trace, statement.command().id(), 0, sentNanos, node);
        }
    }

    /** Ends its counting. What it is still to be charged with reaches its user and its name. */
    public void close() {
        closed = true;
        activity.remove(this);
        settle();
    }

    /** How many commands it has sent. */
    public long commands() {
        return settledCommands + commands;
    }

    private long end(Trace trace) {
        if (unbounded == trace) {
            unbounded = null;
        }
        long took = Math.max(0, activity.loop.now() - trace.arrivalNanos);
        nanos += took;
        touch();
        return took;
    }

    private void recordSlow(Trace trace, long replyBytes, long sentNanos, @Nullable Node node, String outcome) {
        boolean bulk = trace.commands >= BULK_COMMANDS || trace.requestBytes + replyBytes >= BULK_BYTES;
        long now = activity.loop.now();
        activity.pool.slow.record(
                new SlowLog.Timing(
                        node,
                        Math.max(trace.cost(), bulk ? 1 : 0),
                        trace.arrivalNanos,
                        node == null ? now : sentNanos,
                        now),
                () -> new SlowLog.Details(
                        who(),
                        activity.pool.users.admit(user, true, activity.period()),
                        activity.pool.names.admit(name, true, activity.period()),
                        trace.command().name(),
                        trace.commands,
                        trace.key(),
                        outcome));
    }

    private void touch() {
        if (closed) {
            // To wait with the others would keep the whole client in memory.
            activity.loop.atEndOfTurn(this::moveCounts);
        } else if (unsettledAt < 0) {
            activity.settleSoon(this);
        }
    }

    private void followIdentity() {
        ClientState state = peer.state();
        // Setting a name makes a new string, so comparing references is enough.
        if (state.login != login || state.name != rawName) {
            changeIdentity(state);
        }
    }

    private void changeIdentity(ClientState state) {
        String nextUser = userOf(state);
        String nextName = Printable.of(state.name);
        boolean firstTime = (user.isEmpty() || user.equals(nextUser)) && (name.isEmpty() || name.equals(nextName));
        // Where Redis needs no password, a client is the default user during its first AUTH.
        if (commands() > (firstTime ? HANDSHAKE_COMMANDS : 1)) {
            moveCounts();
        }
        login = state.login;
        rawName = state.name;
        user = nextUser;
        name = nextName;
    }

    void settle() {
        followIdentity();
        moveCounts();
        unsettledAt = -1;
    }

    private void moveCounts() {
        long period = activity.period();
        boolean busy = commands() >= BUSY_COMMANDS;
        activity.pool.users.admit(user, busy, period).add(period, commands, errors, bytesIn, bytesOut, nanos);
        activity.pool.names.admit(name, busy, period).add(period, commands, errors, bytesIn, bytesOut, nanos);
        rate.add(period, commands);
        settledCommands += commands;
        settledErrors += errors;
        commands = 0;
        errors = 0;
        bytesIn = 0;
        bytesOut = 0;
        nanos = 0;
    }

    /** Its oldest request in flight that may run for any time. */
    @Nullable
    Trace unbounded() {
        return unbounded;
    }

    String user() {
        return user;
    }

    String name() {
        return name;
    }

    String library() {
        return Printable.of((peer.state().libraryName + " " + peer.state().libraryVersion).strip());
    }

    double perSecond(long nowNanos) {
        return rate.perSecond(nowNanos);
    }

    Views.Who who() {
        return new Views.Who(peer.id(), name, user, ClientInfo.address(peer));
    }

    public static Views.Who who(Peer client) {
        return new Views.Who(
                client.id(), Printable.of(client.state().name), userOf(client.state()), ClientInfo.address(client));
    }

    private static String userOf(ClientState state) {
        return state.login == null ? "" : Printable.of(state.user());
    }

    Views.Client view(String pool, double perSecond) {
        Peer.Facts facts = peer.facts();
        var server = peer.deployment().server();
        return new Views.Client(
                pool,
                peer.id(),
                ClientInfo.address(peer),
                name,
                user,
                library(),
                peer.state().db,
                peer.state().protocol,
                ClientInfo.state(peer),
                TimeUnit.NANOSECONDS.toSeconds(facts.ageNanos()),
                TimeUnit.NANOSECONDS.toSeconds(facts.idleNanos()),
                commands(),
                perSecond,
                settledErrors + errors,
                peer.account().held(),
                facts.lastCommand() <= 0
                        ? ""
                        : server.shownName(server.commands().get(facts.lastCommand())));
    }
}
