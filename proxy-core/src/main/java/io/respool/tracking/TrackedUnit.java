package io.respool.tracking;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Caller;
import io.respool.feature.Statement;
import io.respool.link.Traits;
import io.respool.resp.Reply;
import java.util.List;

/**
 * A script or transaction of a client that caches. Its data link tracks it and reports to the control connection, which
 * catches just what is read, from the moment it is read. That does not work behind ASKING, so on a cluster the keys are
 * armed instead, unless a script may read keys that it does not name. Confined to its client's loop.
 */
public final class TrackedUnit {
    private final Tracking tracking;
    private final Caller client;
    private final Mode mode;
    private final List<String> keys;
    private final OwnWrites writes;
    private final boolean reads;
    private final boolean readsUnnamed;
    private boolean onLink;
    private boolean deferring;

    /** Takes the mode that the client will be in afterwards, and the commands whose reads are tracked. */
    TrackedUnit(Tracking tracking, Mode mode, List<Statement> tracked, OwnWrites writes) {
        this.tracking = tracking;
        this.mode = mode;
        this.writes = writes;
        client = tracking.client;
        keys = tracked.stream()
                .flatMap(entry -> Keys.of(entry.command(), entry.request()).stream())
                .toList();
        reads = !tracked.isEmpty() && mode.isOn();
        readsUnnamed = tracked.stream().anyMatch(entry -> entry.command().has(Command.SCRIPT))
                && tracking.deployment.server().release().tracksScriptReads();
    }

    /** Runs the step when it may be sent. The client's invalidations are kept back from now until {@link #end}. */
    public void prepare(Runnable step) {
        deferring = true;
        tracking.writing(mode, writes);
        tracking.listen(mode, error -> {
            // The prefixes are asked for again later, and the cache is flushed then.
            error.ifPresent(unused -> tracking.flush());
            if (!reads) {
                step.run();
            } else if (!tracking.deployment.router().redirects() || (readsUnnamed && keys.isEmpty())) {
                trackOnLink(step);
            } else if (readsUnnamed) {
                tracking.caching.areSettled(keys, client.sequence().await(settled -> {
                    if (settled) {
                        trackOnLink(step);
                    } else {
                        tracking.flush();
                        step.run();
                    }
                }));
            } else {
                tracking.arm(keys, () -> {
                    tracking.remember(keys);
                    step.run();
                });
            }
        });
    }

    private void trackOnLink(Runnable step) {
        onLink = true;
        tracking.rememberOnLink(keys, readsUnnamed);
        step.run();
    }

    /** What to send just before it. */
    public List<byte[]> prelude() {
        return onLink ? List.of(KeyTracker.CACHING) : List.of();
    }

    /** What its lane has to know. */
    public int traits() {
        return onLink ? Traits.TRACKS : 0;
    }

    /** Takes the replies, and returns those that are not the {@link #prelude}'s. */
    public List<Reply> answered(List<Reply> replies) {
        if (!onLink) {
            tracking.answered(keys);
        } else if (replies.get(0).isError() && readsUnnamed) {
            tracking.flush();
        } else if (replies.get(0).isError()) {
            tracking.invalidate(keys);
        }
        return replies.subList(prelude().size(), replies.size());
    }

    /** Its reply has its place in the client's output, so invalidations may follow. A second call does nothing. */
    public void end() {
        if (deferring) {
            deferring = false;
            tracking.usedCaching();
            tracking.endDeferral();
        }
    }

    /** The transaction did not run, so nothing that was reported meanwhile is its own write. */
    public void notRun() {
        List<String> reported = writes.reported();
        tracking.writing(Mode.OFF, writes);
        tracking.invalidate(reported);
    }
}
