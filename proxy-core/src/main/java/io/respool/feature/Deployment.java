package io.respool.feature;

import io.respool.auth.Logins;
import io.respool.auth.Rights;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.connection.Upstreams;
import io.respool.node.Node;
import io.respool.route.Router;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * What the features and clients of one pool share. Each part is thread-safe.
 *
 *  @param writeEpoch grows whenever a primary may have lost writes that it had answered
 */
public record Deployment(
        Upstreams upstreams,
        Router router,
        Logins logins,
        Rights rights,
        Features features,
        Peers peers,
        AtomicInteger writeEpoch) {
    public Settings settings() {
        return upstreams.settings();
    }

    /** The database that clients start in, and that RESET returns to. */
    public int firstDb() {
        return settings().get(Settings.UPSTREAM).database();
    }

    /** Whether a request might now be held, for a pause or because a primary is down. */
    public boolean isHolding() {
        return upstreams.isPaused()
                || !router.isKnown()
                || !router.topology().primaries().stream().allMatch(Node::isUp);
    }

    public Server server() {
        return upstreams.server();
    }
}
