package io.respool.bench.load;

import io.respool.bench.generator.Reply;
import io.respool.bench.generator.Script;
import io.respool.bench.generator.Trip;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Keys that all clients share, and read and write at random. A write stores what the key already holds, so that every reply can be
 * checked. It still makes Redis invalidate the key.
 *
 * @param fill the command that makes the keys
 */
record Keyspace(int keys, List<List<String>> fill, IntFunction<Trip> read, IntFunction<Trip> write) {
    static final String PATTERN = "shared:*";

    /** Each client repeats this many commands, drawn afresh for each round. */
    private static final int COMMANDS_PER_CLIENT = 4096;

    private static final int FIELDS = 100;

    static Keyspace hashes(int keys) {
        return new Keyspace(
                keys,
                fill(keys, "for f = 1, " + FIELDS + " do redis.call('HSET', key, 'field' .. f, 'value' .. k) end"),
                key -> Trip.of(
                        Reply.exactly(Reply.array(IntStream.range(0, 2 * FIELDS)
                                .mapToObj(i -> i % 2 == 0 ? "field" + (i / 2 + 1) : "value" + key)
                                .toArray(String[]::new))),
                        "HGETALL",
                        "shared:" + key),
                key -> Trip.of(Reply.INTEGER, "HSET", "shared:" + key, "field1", "value" + key));
    }

    static Keyspace strings(int keys) {
        IntFunction<String> value = key -> "%064d".formatted(key);
        return new Keyspace(
                keys,
                fill(keys, "redis.call('SET', key, string.format('%064d', k))"),
                key -> Trip.get("shared:" + key, value.apply(key)),
                key -> Trip.set("shared:" + key, value.apply(key)));
    }

    private static List<List<String>> fill(int keys, String body) {
        return List.of(List.of(
                "EVAL", "for k = 0, ARGV[1] - 1 do local key = 'shared:' .. k; " + body + " end", "0", "" + keys));
    }

    /** Picks the key of rank n in proportion to 1 / n to the power of the skew: 1 is Zipf's law, and 0 is uniform. */
    Script script(double skew, double writeShare, int pipeline) {
        return new Picks(this, skew, writeShare, pipeline);
    }

    /** Builds its tables at first use, since every load is declared in each run. */
    private static final class Picks implements Script {
        private final Keyspace space;
        private final double skew;
        private final double writeShare;
        private final int pipeline;
        private double[] cumulative = {};
        private Trip[] trips = {};

        Picks(Keyspace space, double skew, double writeShare, int pipeline) {
            this.space = space;
            this.skew = skew;
            this.writeShare = writeShare;
            this.pipeline = pipeline;
        }

        @Override
        public synchronized List<Trip> trips(int client) {
            if (trips.length == 0) {
                cumulative = IntStream.rangeClosed(1, space.keys)
                        .mapToDouble(rank -> Math.pow(rank, -skew))
                        .toArray();
                Arrays.parallelPrefix(cumulative, Double::sum);
                trips = IntStream.range(0, 2 * space.keys)
                        .mapToObj(i -> (i % 2 == 0 ? space.read : space.write).apply(i / 2))
                        .toArray(Trip[]::new);
            }
            SplittableRandom random = new SplittableRandom();
            return IntStream.range(0, COMMANDS_PER_CLIENT / pipeline)
                    .mapToObj(i -> pipeline == 1
                            ? pick(random)
                            : Trip.pipeline(IntStream.range(0, pipeline)
                                    .mapToObj(unused -> pick(random))
                                    .toList()))
                    .toList();
        }

        private Trip pick(SplittableRandom random) {
            int found = Arrays.binarySearch(cumulative, random.nextDouble() * cumulative[space.keys - 1]);
            return trips[2 * (found < 0 ? -found - 1 : found) + (random.nextDouble() < writeShare ? 1 : 0)];
        }
    }
}
