package io.respool.bench.generator;

import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/**
 * Trips that arrive at random moments at a fixed mean rate, from clients picked at random, whether or not earlier ones have
 * been answered. Latency counts from when a trip was due, so a stall is charged to every trip that it held up. Every target
 * gets the same timetable.
 */
public record FixedRate(int clients, int perSecond, Script script) implements Traffic {
    @Override
    public void start(Session session) {
        List<List<Trip>> trips =
                IntStream.range(0, clients).mapToObj(script::trips).toList();
        List<Connection> connections = session.open(clients, client -> Trip.PING);
        double meanGapNanos = (double) TimeUnit.SECONDS.toNanos(1) / perSecond;
        SplittableRandom random = new SplittableRandom(perSecond);
        int[] sent = new int[clients];
        session.loop().execute(new Runnable() {
            private long nextNanos = System.nanoTime();

            @Override
            public void run() {
                // Only what was due at the start, so that replies are read in between even if it falls behind.
                for (long now = System.nanoTime();
                        nextNanos - now <= 0;
                        nextNanos += (long) (random.nextExponential() * meanGapNanos)) {
                    if (!session.tryBegin()) {
                        return;
                    }
                    long due = nextNanos;
                    int client = random.nextInt(clients);
                    Trip trip = trips.get(client)
                            .get(sent[client]++ % trips.get(client).size());
                    connections.get(client).send(trip, () -> session.end(trip.requests(), due));
                }
                session.loop().schedule(this, nextNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
            }
        });
    }
}
