package io.respool.upstream;

import io.respool.resp.Resp;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Sends a connection's heartbeats, and decides when its silent link is dead. Confined to the connection's loop.
 *
 * <p>Silence alone proves nothing, since a script or a stopped process silences every link. A link that is worth
 * keeping is therefore given up only when the server answers on others, or after a much longer time.
 */
final class Watchdog {
    /** By default, Redis starts to answer BUSY five seconds into a script. */
    private static final long SCRIPT_NANOS = TimeUnit.MILLISECONDS.toNanos(5500);

    private static final long LEAST_PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(8);
    private static final int PATIENCE_IN_TIMEOUTS = 10;
    private static final long QUESTION_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    private static final long ROLE_CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final Connection owner;

    /** When, during this silence, the server was first and last heard on another link; null if it has not been. */
    private @Nullable Long firstHeardNanos;

    private long lastHeardNanos;
    private @Nullable Long roleCheckedNanos;
    private @Nullable Long askedNanos;
    private int silentGreetings;

    Watchdog(Connection owner) {
        this.owner = owner;
    }

    void tick(Link link, long now) {
        Node node = owner.node;
        long silent = link.progress.silentNanos();
        if (owner.state() == Connection.State.GREETING) {
            node.pulse.greeting(now);
        } else {
            silentGreetings = 0;
        }
        if (link.isStalled() && !owner.expectsSilence()) {
            node.pulse.doubt(now);
            node.symptoms.silent(owner, now - silent);
            noteOthers(now - silent);
            judge(link, silent, now);
            return;
        }
        firstHeardNanos = null;
        if (owner.readyLink() != null) {
            node.symptoms.answering(owner);
            if (link.isIdle() && owner.takesHeartbeat() && isBeatDue(link.progress.unusedNanos(now), now)) {
                link.send(Call.of(node.control().manners().noOp(), reply -> node.measured(now)));
            }
        }
    }

    private boolean isBeatDue(long unused, long now) {
        return unused > QUESTION_NANOS
                && (owner.node.pulse.isInDoubt(now)
                        || unused > owner.node.control().heartbeatNanos(owner.use));
    }

    /** Asks the link's server for its role, since a READONLY may be a script's own invention. */
    void checkRole(Link link) {
        long now = owner.loop.now();
        if (roleCheckedNanos == null || now - roleCheckedNanos > ROLE_CHECK_NANOS) {
            roleCheckedNanos = now;
            owner.loop.atEndOfTurn(() -> {
                if (link == owner.readyLink() && owner.use == Budget.Use.DATA) {
                    link.send(Call.of(owner.node.roleQuestion(), reply -> {
                        if (Node.saysReplica(reply)) {
                            owner.node.suspect();
                        }
                    }));
                }
            });
        }
    }

    private void noteOthers(long silentSinceNanos) {
        lastHeardNanos = owner.node.pulse.heardNanos();
        if (firstHeardNanos == null && lastHeardNanos - silentSinceNanos > owner.node.overdueNanos()) {
            firstHeardNanos = lastHeardNanos;
        }
    }

    /** For how long the server has been answering on other links while this one was silent; negative if not at all. */
    private long answeredElsewhereNanos() {
        return firstHeardNanos == null ? -1 : lastHeardNanos - firstHeardNanos;
    }

    private void judge(Link link, long silent, long now) {
        Node node = owner.node;
        long timeout = owner.upstreams.timeoutNanos();
        if (answeredElsewhereNanos() >= 0) {
            suspectPause(link);
        }
        if (silent <= timeout) {
            return;
        }
        if (link.carriesPops()) {
            owner.timeOutInFlight(link);
            if (answeredElsewhereNanos() > Math.max(2 * timeout, SCRIPT_NANOS) && !node.writePause.isOn()) {
                askWhetherPopsMayCome(link, silent > longestPatienceNanos(), now);
            }
        } else if (silent > patienceNanos(link, now) || answeredElsewhereNanos() >= QUESTION_NANOS) {
            silentGreetings++;
            giveUp(link);
        } else {
            owner.timeOutInFlight(link);
        }
    }

    private long patienceNanos(Link link, long now) {
        long timeout = owner.upstreams.timeoutNanos();
        if (owner.state() == Connection.State.GREETING) {
            // A stopped Redis accepts all the abandoned attempts together, and may count past maxclients with them.
            return Math.max(timeout, SCRIPT_NANOS) << Math.min(silentGreetings, 2);
        }
        if (!owner.isWorthKeeping(link)) {
            return timeout;
        }
        return owner.node.pulse.isStarved(now) ? timeout + SCRIPT_NANOS : longestPatienceNanos();
    }

    private long longestPatienceNanos() {
        return Math.max(PATIENCE_IN_TIMEOUTS * owner.upstreams.timeoutNanos(), LEAST_PATIENCE_NANOS);
    }

    /** A write that waits while the server answers others may be paused. If its client has left, it must not run. */
    private void suspectPause(Link link) {
        Exchange head = link.head();
        if (!(owner instanceof DataConnection data) || head == null) {
            return;
        }
        if (!owner.node.writePause.isOn()) {
            Credentials user = data.login();
            if (head.has(Lane.PAUSABLE) && user != null) {
                owner.node.writePause.suspect(user);
            }
        } else if (link.carries(exchange -> exchange.has(Lane.PAUSABLE)) && !link.carries(Watchdog::isAwaited)) {
            link.hangUp("the clients whose writes were paused on it have left");
        }
    }

    /** A pop whose wait has ended is still awaited by a client that has stayed. */
    private static boolean isAwaited(Exchange exchange) {
        return exchange.has(Lane.POPS)
                ? !exchange.isAbandoned()
                : exchange.has(Lane.FOR_CLIENT) && !Lane.isUnwanted(exchange, true);
    }

    /** Redis may still run a pop for a client that it has blocked, or has not read from or written to yet. */
    private void askWhetherPopsMayCome(Link link, boolean outOfPatience, long now) {
        if (askedNanos != null && now - askedNanos < 4 * QUESTION_NANOS) {
            return;
        }
        askedNanos = now;
        byte[] question = Resp.command("CLIENT", "LIST", "ID", owner.serverId());
        owner.node
                .control()
                .send(
                        question,
                        reply -> owner.loop.execute(() -> {
                            boolean gone = reply.isError()
                                    ? outOfPatience && !reply.isPassingError()
                                    : !isBusyWithIt(reply.text());
                            if (gone && link.isStalled() && firstHeardNanos != null) {
                                giveUp(link);
                            }
                        }));
    }

    /** After a restart of Redis another client may have the link's id, so the address has to match too. */
    private boolean isBusyWithIt(String listing) {
        Budget.Ghost known = owner.identity();
        return known != null
                && listing.contains(" addr=" + known.address() + " ")
                && listing.matches("(?s).*( flags=\\w*b| (qbuf|obl|oll)=[1-9]).*");
    }

    private void giveUp(Link link) {
        link.abort("no reply for " + owner.upstreams.timeoutText() + " (see timeout)");
    }
}
