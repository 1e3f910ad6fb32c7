package io.respool.activity;

import io.respool.memory.Share;
import io.respool.metrics.Condition;
import io.respool.net.InternalErrors;
import io.respool.stats.Health;
import io.respool.stats.Health.Reason;
import io.respool.stats.Snapshot;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Collects the facts about a pool, and words those that are problems. */
public final class Problems {
    /** Well above any round trip, and low enough for the dashboard to show a stall within three seconds. */
    public static final long STALLED_MILLIS = 750;

    private static final long POLLING_BEHIND_MILLIS = 5000;

    private final String pool;
    private final List<Health.Problem> found = new ArrayList<>();

    public Problems(String pool) {
        this.pool = pool;
    }

    /**
     * Looks at one node.
     *
     * @param suspect the request that it is probably running, in words; empty if none is known
     */
    public void node(Snapshot.Node node, Condition condition, String suspect) {
        String at = node.address();
        if (condition.loginRefused()) {
            add(
                    Reason.LOGIN_REFUSED,
                    at,
                    at + " refuses the user or password of upstream: " + sentence(node.problem()));
            return;
        }
        if (!condition.shortage().isEmpty()) {
            add(Reason.NO_CONNECTION, at, at + ": " + sentence(condition.shortage()));
        } else if (condition.refusal().equals("BUSY")) {
            String cause = suspect.isEmpty() ? "" : " It is probably running " + suspect + ".";
            add(
                    Reason.BUSY,
                    at,
                    at + " answers BUSY while a script runs. SCRIPT KILL ends one that has not written." + cause);
        } else if (condition.silentMillis() >= STALLED_MILLIS) {
            String silence = String.format(
                    Locale.ROOT, "%s has not answered for %.1f s.", at, (double) condition.silentMillis() / 1000);
            String running = suspect.isEmpty() ? "a slow command" : suspect;
            add(Reason.STALLED, at, silence + " It may be stopped, cut off, or running " + running + ".");
        } else if (!node.up() && !condition.refusal().equals("LOADING")) {
            add(Reason.UNREACHABLE, at, at + " is down: " + sentence(node.problem()) + " respool keeps trying.");
        }
        refusal(at, condition.refusal());
    }

    private void refusal(String at, String code) {
        String meaning = switch (code) {
            case "OOM" -> "it has reached maxmemory, and refuses writes";
            case "READONLY" -> "it is a replica, and refuses writes";
            case "MISCONF" -> "it cannot save to disk, and refuses writes";
            case "NOREPLICAS" -> "it has too few replicas, and refuses writes";
            case "LOADING" -> "it is loading its data";
            case "MASTERDOWN" -> "it has lost its primary";
            default -> "";
        };
        if (!meaning.isEmpty()) {
            add(
                    code.equals("OOM") ? Reason.OUT_OF_MEMORY : Reason.REFUSING,
                    at,
                    at + " answers " + code + ": " + meaning + ".");
        }
    }

    public void split(String at, boolean split) {
        if (split) {
            add(
                    Reason.SEVERAL_SERVERS,
                    at,
                    at + " has led respool's connections to different servers."
                            + " The cache, tracking and WAIT are off until they reach one.");
        }
    }

    /** Takes the features that have lately found no room in a node's tracking table. */
    public void trackingFull(String at, List<String> full) {
        if (!full.isEmpty()) {
            add(
                    Reason.TRACKING_FULL,
                    at,
                    at + " has no room in its tracking table for more keys of: " + String.join(", ", full)
                            + ". Those keys are served more slowly.");
        }
    }

    /** Says that no primary is in use, unless a node's problem already explains that. */
    public void noPrimary(String why) {
        if (found.isEmpty()) {
            add(Reason.UNREACHABLE, "", "No primary has been found: " + sentence(why));
        }
    }

    public void clients(boolean full) {
        if (full) {
            add(
                    Reason.MAX_CLIENTS,
                    "",
                    "Every place for a client is taken, so new ones are refused (see max-clients).");
        }
    }

    public void memory(Share share, long now) {
        if (share.isFull() || share.hasLatelyOverflowed(now)) {
            add(
                    Reason.BUFFER_LIMIT,
                    "",
                    "The pool has used up its memory, so requests are refused or clients closed (see buffer-limit).");
        }
    }

    public void polling(long delayMillis) {
        if (delayMillis >= POLLING_BEHIND_MILLIS) {
            add(
                    Reason.POLLING_BEHIND,
                    "",
                    "Clients wait on so many keys that some notice a push made directly on Redis " + delayMillis / 1000
                            + " s late.");
        }
    }

    public void internalErrors(InternalErrors errors) {
        if (errors.isAnyRecent()) {
            add(
                    Reason.INTERNAL_ERROR,
                    "",
                    "respool has met a fault of its own (" + errors.count()
                            + " since its start). The log has the stack trace.");
        }
    }

    public Health health() {
        return new Health(found);
    }

    private void add(Reason reason, String node, String detail) {
        found.add(new Health.Problem(pool, reason.label(), node, detail));
    }

    private static String sentence(String text) {
        return text.endsWith(".") ? text : text + ".";
    }
}
