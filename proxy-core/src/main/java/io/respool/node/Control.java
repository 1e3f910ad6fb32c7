package io.respool.node;

import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import io.respool.command.Capability;
import io.respool.command.Listing;
import io.respool.config.Settings;
import io.respool.connection.Budget;
import io.respool.connection.Endpoint;
import io.respool.connection.Hello;
import io.respool.link.Credentials;
import io.respool.link.Link;
import io.respool.net.Countdown;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A node's control connection. It hears of changes to armed keys, learns what the server can do, and carries the checks
 * that must not hold up a data connection. It never writes.
 *
 * <p>The intervals here keep an idle proxy under one command a second: this connection sends 0.75, and the heartbeats of
 * all others at most 0.2.
 */
public final class Control extends OwnConnection implements Endpoint.ControlConnection {
    private static final long SECOND_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long RETRY_NANOS = SECOND_NANOS / 10;

    /** The server's role and its limits are read in turn, one command this often. */
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(1350);

    private static final long HEARTBEAT_NANOS = 10 * SECOND_NANOS;
    private static final long RECONSIDER_NANOS = 300 * SECOND_NANOS;

    /** Under the shortest idle timeout that Redis can be given. */
    private static final long QUICK_HEARTBEAT_NANOS = TimeUnit.MILLISECONDS.toNanos(900);

    private final CapabilityProbe probe;
    private final Description description;
    private volatile Capabilities capabilities = Capabilities.UNKNOWN;

    private volatile boolean up;
    private volatile boolean inSync = true;
    private volatile boolean openToAnonymous;
    private final Deadline quickHeartbeats;
    private @Nullable Settings settings;
    private int tasks;
    private long askedNanos;
    private boolean limitsAreNext;
    private final Deadline reconsidered;

    Control(Node node, Loop loop) {
        super(node, loop, Budget.Use.CONTROL);
        probe = new CapabilityProbe(node, this::ask);
        description = new Description(node, probe, this::ask);
        quickHeartbeats = new Deadline(loop);
        reconsidered = new Deadline(loop);
    }

    /** A command that changes nothing, and that its server answers once. */
    public byte[] noOp() {
        return node.quirks().noOp();
    }

    public boolean isUp() {
        return up;
    }

    /** False for a replica that, when last asked, had not got its primary's data or had lost its link to it. */
    public boolean isInSync() {
        return inSync;
    }

    /** Whether, when this connection opened, Redis let it in without a password. */
    public boolean wasOpenToAnonymous() {
        return openToAnonymous;
    }

    /** What this node's server can do, and its limits. Any thread may ask. */
    @Override
    public Capabilities capabilities() {
        return capabilities;
    }

    /** The probe sends an EXEC, which ends any WATCH here as a guarded request's does. */
    @Override
    public int guardedRequests() {
        return super.guardedRequests() + probe.execsAsked();
    }

    /** Notes, on the home loop, that the server has begun to refuse the proxy something. It is asked again later. */
    public void refused(Capability capability, Reply refusal) {
        assert loop.isCurrent();
        probe.note(capability, refusal);
        publish();
    }

    @Override
    public long heartbeatNanos(Budget.Use use) {
        // When this link was lost the others may have been too, without a sign.
        if (!up || quickHeartbeats.isPending()) {
            return QUICK_HEARTBEAT_NANOS;
        }
        long usual = switch (use) {
            case CONTROL -> isPrivileged() && node.holdsData() ? HEARTBEAT_NANOS : 2 * POLL_NANOS;
            case PUBSUB -> HEARTBEAT_NANOS;
            // Network equipment drops connections that are silent for four minutes.
            default -> HEARTBEAT_NANOS * Math.min(20, upstreams.settings().get(Settings.BUDGET));
        };
        long idleSeconds = capabilities.limit(Limit.IDLE_SECONDS).orElse(0);
        return idleSeconds == 0 ? usual : Math.min(usual, Math.min(idleSeconds, 3600) * QUICK_HEARTBEAT_NANOS);
    }

    @Override
    void prepare(Link link, Reply hello, boolean open, Runnable done) {
        // A second login on the same link says nothing of how Redis treats newcomers.
        openToAnonymous = !up && open;
        Runnable finish = () -> {
            if (link.isOpen()) {
                up = true;
                node.reportUp();
                done.run();
            }
        };
        if (!isPrivileged() || !node.holdsData()) {
            finish.run();
            return;
        }
        reconsidered.set(RECONSIDER_NANOS);
        probe.restart(hello);
        description.forget();
        // Which commands exist depends on the probe's answers.
        task(
                steps -> {
                    probe.askOpen(steps);
                    readSync(steps);
                },
                () -> {
                    if (link.isOpen()) {
                        task(steps -> description.take(hello, steps), finish);
                    }
                });
    }

    /** Learns what it can of the server as a client's user, for want of a login of its own. Call it on the home loop. */
    public void describeAs(Credentials user, Runnable done) {
        assert loop.isCurrent();
        List<byte[]> commands =
                List.of(Resp.command("HELLO", "3"), CapabilityProbe.execQuestion(), Resp.command("COMMAND"));
        sendAs(user, commands, List.of(), replies -> {
            Reply own = replies.get(0);
            if (own.isAggregate() || own.isError("ERR unknown") || own.isError("NOPROTO")) {
                Reply hello = own.isAggregate() ? own : Hello.from(own);
                probe.note(hello);
                probe.noteExec(replies.get(1));
                description.take(hello, new Listing(replies.get(2), Map.of()));
                publish();
            }
            done.run();
        });
    }

    /** Tries to find out about {@link Capability#EXEC_DISCARDS} as that user, and then runs the task on the home loop. */
    public void probeDiscardAs(Credentials user, Runnable done) {
        sendAs(user, List.of(), probe.discardQuestion(), replies -> {
            probe.noteDiscard(replies);
            publish();
            done.run();
        });
    }

    /** Reads the server's limits and commands again, and then runs the task on the home loop. */
    public void refresh(Runnable done) {
        send(node.quirks().noOp(), inTurn -> {
            if (isFree()) {
                probe.reconsider();
                task(this::askAll, done);
            } else {
                done.run();
            }
        });
    }

    private void askAll(Countdown steps) {
        probe.askOpen(steps);
        description.read(steps);
    }

    @Override
    protected void tick(long now) {
        super.tick(now);
        if (!isFree() || tasks > 0 || !node.holdsData()) {
            return;
        }
        // Discovery polls a cluster's primaries as well.
        long interval = upstreams.joinsCluster() && node.role() == Endpoint.Role.PRIMARY ? 2 * POLL_NANOS : POLL_NANOS;
        if (settings != upstreams.settings()) {
            publish();
        } else if (probe.hasOpenQuestions() || description.isOutdated()) {
            if (now - askedNanos > RETRY_NANOS) {
                task(this::askAll, () -> {});
            }
        } else if (now - askedNanos > interval) {
            task(this::poll, () -> {});
        } else if (reconsidered.renew(RECONSIDER_NANOS)) {
            probe.reconsider();
        }
    }

    private void poll(Countdown steps) {
        limitsAreNext = !limitsAreNext;
        if (!limitsAreNext && probe.rereadLimits(steps)) {
            return;
        }
        if (node.role() == Endpoint.Role.REPLICA) {
            readSync(steps);
        } else {
            description.read(steps);
        }
    }

    private void readSync(Countdown steps) {
        if (node.role() == Endpoint.Role.REPLICA) {
            ask(
                    List.of(Resp.command("INFO", "replication")),
                    steps.then(replies -> inSync =
                            !replies.get(0).infoField("master_link_status").equals("down")));
        }
    }

    private void task(Consumer<Countdown> work, Runnable done) {
        tasks++;
        askedNanos = loop.nanos();
        Countdown steps = new Countdown(() -> {
            tasks--;
            publish();
            done.run();
        });
        work.accept(steps);
        steps.start();
    }

    /** Sends at once, unless the link is lent to a client's user for a check. */
    private void ask(List<byte[]> commands, Consumer<List<Reply>> callback) {
        Link link = link();
        if (link == null || isHeld()) {
            send(commands, callback);
        } else {
            link.write(commands, callback);
            link.flush();
        }
    }

    /** Makes known what the server has said, with the settings in place of what it has not. */
    private void publish() {
        settings = upstreams.settings();
        Capabilities found = probe.found();
        long given = settings.get(Settings.UPSTREAM_MAX_REQUEST).orElse(-1L);
        if (given >= 0 && given < found.limit(Limit.BULK_BYTES).orElse(Long.MAX_VALUE)) {
            found = found.with(Limit.BULK_BYTES, given);
        }
        Optional<Duration> idle = settings.get(Settings.UPSTREAM_IDLE_TIMEOUT);
        if (idle.isPresent() && found.limit(Limit.IDLE_SECONDS).orElse(0) == 0) {
            found = found.with(Limit.IDLE_SECONDS, Math.max(1, idle.get().toSeconds()));
        }
        capabilities = found;
        description.publish(found);
    }

    @Override
    protected void linkLost(boolean wasReady) {
        up = false;
        quickHeartbeats.set(2 * QUICK_HEARTBEAT_NANOS);
        probe.forgetDiscard();
        capabilities = capabilities.with(Capability.EXEC_DISCARDS, probe.found().refusal(Capability.EXEC_DISCARDS));
        super.linkLost(wasReady);
    }
}
