package io.respool.connection;

import io.respool.link.Call;
import io.respool.link.Link;
import io.respool.net.Deadline;
import io.respool.net.Times;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Sends a connection's heartbeats, and decides when its silent link is dead. Confined to the connection's loop.
 *
 * <p>Silence alone proves nothing, since a script or a stopped process silences every link. A link that is worth
 * keeping is therefore given up only when the server answers on others, or after a much longer time.
 */
final class Watchdog {

    private static final long LEAST_PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(8);
    private static final int PATIENCE_IN_TIMEOUTS = 10;
    private static final long QUESTION_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    private static final long ROLE_CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final Connection owner;

    /** When, during this silence, the server was first and last heard on another link; null if it has not been. */
    private @Nullable Long firstHeardNanos;

    private long lastHeardNanos;
    private final Deadline roleChecked;
    private final Deadline popsAsked;
    private int silentGreetings;

    Watchdog(Connection owner) {
        this.owner = owner;
        roleChecked = new Deadline(owner.loop);
        popsAsked = new Deadline(owner.loop);
    }

    void tick(Link link, long now) {
        Endpoint node = owner.endpoint;
        long silent = link.progress.silentNanos();
        if (owner.state() == Connection.State.GREETING) {
            node.liveness.greeting();
        } else {
            silentGreetings = 0;
        }
        if (link.isStalled() && !owner.expectsSilence()) {
            node.liveness.silent(owner, now - silent);
            noteOthers(now - silent);
            judge(link, silent);
            return;
        }
        firstHeardNanos = null;
        if (owner.readyLink() != null) {
            node.liveness.answering(owner);
            if (link.isIdle() && owner.takesHeartbeat() && isBeatDue(link.progress.unusedNanos(now))) {
                link.send(Call.of(node.quirks().noOp(), reply -> node.measured(now)));
            }
        }
    }

    private boolean isBeatDue(long unused) {
        return unused > QUESTION_NANOS
                && (owner.endpoint.liveness.isInDoubt()
                        || unused > owner.endpoint.control().heartbeatNanos(owner.use));
    }

    /** Asks the link's server for its role, since a READONLY may be a script's own invention. */
    void checkRole(Link link) {
        if (roleChecked.renew(ROLE_CHECK_NANOS)) {
            owner.loop.atEndOfTurn(() -> {
                if (link == owner.readyLink() && owner.use == Budget.Use.DATA) {
                    link.send(Call.of(owner.endpoint.roleQuestion(), reply -> {
                        if (Endpoint.saysReplica(reply)) {
                            owner.endpoint.suspect();
                        }
                    }));
                }
            });
        }
    }

    private void noteOthers(long silentSinceNanos) {
        lastHeardNanos = owner.endpoint.liveness.heardNanos();
        if (firstHeardNanos == null && lastHeardNanos - silentSinceNanos > owner.endpoint.overdueNanos()) {
            firstHeardNanos = lastHeardNanos;
        }
    }

    /** For how long the server has been answering on other links while this one was silent; negative if not at all. */
    private long answeredElsewhereNanos() {
        return firstHeardNanos == null ? -1 : lastHeardNanos - firstHeardNanos;
    }

    private void judge(Link link, long silent) {
        Endpoint node = owner.endpoint;
        long timeout = owner.upstreams.timeoutNanos();
        if (answeredElsewhereNanos() >= 0) {
            owner.stalledAlone(link);
        }
        if (silent <= timeout) {
            return;
        }
        if (link.carriesPops()) {
            owner.timeOutInFlight(link);
            if (answeredElsewhereNanos() > Math.max(2 * timeout, Times.SCRIPT)
                    && !node.areWritesPaused()
                    && popsAsked.renew(4 * QUESTION_NANOS)) {
                askWhetherPopsMayCome(link, silent > longestPatienceNanos());
            }
        } else if (silent > patienceNanos(link) || answeredElsewhereNanos() >= QUESTION_NANOS) {
            silentGreetings++;
            giveUp(link);
        } else {
            owner.timeOutInFlight(link);
        }
    }

    private long patienceNanos(Link link) {
        long timeout = owner.upstreams.timeoutNanos();
        if (owner.state() == Connection.State.GREETING) {
            // A stopped Redis accepts all the abandoned attempts together, and may count past maxclients with them.
            return Math.max(timeout, Times.SCRIPT) << Math.min(silentGreetings, 2);
        }
        if (!owner.isWorthKeeping(link)) {
            return timeout;
        }
        return owner.endpoint.liveness.isStarved() ? timeout + Times.SCRIPT : longestPatienceNanos();
    }

    private long longestPatienceNanos() {
        return Math.max(PATIENCE_IN_TIMEOUTS * owner.upstreams.timeoutNanos(), LEAST_PATIENCE_NANOS);
    }

    /** Redis may still run a pop for a client that it has blocked, or has not read from or written to yet. */
    private void askWhetherPopsMayCome(Link link, boolean outOfPatience) {
        owner.askRedisAboutLink(listing -> {
            boolean gone = listing.isError()
                    ? outOfPatience && !listing.isPassingError()
                    : !listing.text().matches("(?s).*( flags=\\w*b| (qbuf|obl|oll)=[1-9]).*");
            if (gone && link.isStalled() && firstHeardNanos != null) {
                giveUp(link);
            }
        });
    }

    private void giveUp(Link link) {
        link.abort("no reply for " + owner.upstreams.timeoutText() + " (see timeout)");
    }
}
