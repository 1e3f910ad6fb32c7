package io.respool.bench.contender;

import java.util.OptionalInt;

/**
 * What a load needs of the targets.
 *
 * @param budget respool's budget, if not its default
 * @param workers the threads of each proxy that can have more than one
 * @param largeValues whether the peers are tuned for large values, with large buffers
 * @param crowded whether it has {@link #CROWD} clients
 * @param cacheKeys respool's cache-keys; empty for none
 * @param pools how many pools respool has before the one Redis. The load uses the first
 */
public record Setup(
        Topology topology,
        OptionalInt budget,
        int workers,
        boolean largeValues,
        boolean crowded,
        String cacheKeys,
        int pools) {
    public static final int CROWD = 10_000;
    public static final Setup DEFAULT = new Setup(Topology.PLAIN, OptionalInt.empty(), 1, false, false, "", 1);

    public Setup over(Topology other) {
        return new Setup(other, budget, workers, largeValues, crowded, cacheKeys, pools);
    }

    public Setup withBudget(int connections) {
        return new Setup(topology, OptionalInt.of(connections), workers, largeValues, crowded, cacheKeys, pools);
    }

    public Setup withWorkers(int threads) {
        return new Setup(topology, budget, threads, largeValues, crowded, cacheKeys, pools);
    }

    public Setup withLargeValues() {
        return new Setup(topology, budget, workers, true, crowded, cacheKeys, pools);
    }

    public Setup withCache(String keys) {
        return new Setup(topology, budget, workers, largeValues, crowded, keys, pools);
    }

    public Setup withCrowd() {
        return new Setup(topology, budget, workers, largeValues, true, cacheKeys, pools);
    }

    public Setup withPools(int count) {
        return new Setup(topology, budget, workers, largeValues, crowded, cacheKeys, count);
    }
}
