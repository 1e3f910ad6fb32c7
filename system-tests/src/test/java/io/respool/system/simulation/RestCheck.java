package io.respool.system.simulation;

import io.respool.proxy.ProxyInternals;
import io.respool.system.simulation.world.SimulatedPlatform;
import io.respool.system.simulation.world.World;
import java.util.ArrayList;
import java.util.List;

/** Promise 10, for a simulated proxy whose clients have gone. Call it on a fiber. */
final class RestCheck {
    private static final int PATIENCE_MILLIS = 60_000;

    private RestCheck() {}

    /** Puts the proxy's clock forward until it is at rest, and gives what keeps it from that. */
    static List<String> leftovers(ProxyInternals proxy, SimulatedPlatform platform, World world) {
        long deadline = world.scheduler.millis() + PATIENCE_MILLIS;
        // What was on its way arrives, and pops that nobody awaits any more are put back.
        world.sleepMillis(100);
        for (int pause = 10; ; pause += pause / 2) {
            List<String> left = new ArrayList<>(proxy.walk(ProxyInternals.LONGER_THAN_ANY_TIMER, platform::skip));
            if (left.isEmpty() || world.scheduler.millis() > deadline) {
                left.addAll(platform.call(proxy::reportedLeftovers));
                int known = platform.call(proxy.engine()::snapshot).upstream().connections();
                if (platform.openConnections() > known) {
                    left.add(platform.openConnections() - known + " connections to Redis that belong to no pool");
                }
            }
            if (left.isEmpty() || world.scheduler.millis() > deadline) {
                return left;
            }
            world.sleepMillis(pause);
        }
    }
}
