package io.respool.system.simulation;

import io.respool.system.simulation.world.Wiring;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Collectors;

/**
 * What a seed decides before the run begins. Each seed takes only a few of the habits, accidents and small limits, so that
 * those it takes meet often, and so that a mild accident is not always hidden behind a grave one.
 *
 * @param settings those of the process, as {@code name=value}
 * @param lagMicros the longest that work waits for its loop's turn
 * @param stretch how many times longer than in real time the clients rest
 * @param drains whether the run ends in a drain
 */
record Scenario(
        long seed,
        List<String> settings,
        int workers,
        Wiring toClients,
        Wiring toRedis,
        int lagMicros,
        int stretch,
        boolean drains,
        List<PoolPlan> pools) {

    static Scenario draw(long seed) {
        Dice dice = new Dice(new SplittableRandom(seed));
        int workers = dice.oneOf(1, 1, 2, 3, 4);
        boolean tight = dice.oneIn(4);
        List<String> settings =
                new ArrayList<>(List.of("workers=" + workers, "drain-timeout=" + Operator.DRAIN_TIMEOUT_MILLIS + "ms"));
        settings.add("buffer-limit=" + (tight ? "8mb" : "512mb"));
        settings.add("batch-delay=" + dice.oneOf("auto", "auto", "200us"));
        List<PoolPlan> pools = new ArrayList<>(List.of(PoolPlan.draw(dice, 0, workers, tight)));
        if (dice.oneIn(tight ? 2 : 6)) {
            pools.add(PoolPlan.draw(dice, 1, workers, tight));
        }
        return new Scenario(
                seed,
                settings,
                workers,
                wiring(dice, dice.oneOf(20, 100), tight),
                wiring(dice, dice.oneOf(30, 100, 500, 3000), tight),
                dice.oneOf(0, 50, 300),
                dice.oneOf(3, 6, 12),
                dice.oneIn(8),
                pools);
    }

    /** @param hoarded whether clients ask for tens of megabytes, which would fill a slow link for seconds, and hold up all behind them */
    private static Wiring wiring(Dice dice, int latencyMicros, boolean hoarded) {
        return new Wiring(
                latencyMicros,
                dice.oneOf(0, latencyMicros),
                dice.oneOf(0, 5, 30),
                Math.max(dice.oneOf(64 << 10, 256 << 10, 2 << 20), hoarded ? latencyMicros << 9 : 0));
    }

    @Override
    public String toString() {
        return "  proxy: %s; loops lag by %d us%n  to clients: %s%n  to Redis: %s%n%s"
                .formatted(
                        String.join(" ", settings),
                        lagMicros,
                        toClients,
                        toRedis,
                        pools.stream().map(PoolPlan::toString).collect(Collectors.joining()));
    }
}
