package io.respool.bench.generator;

import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/**
 * Trips sent on a timetable, by each client in turn, whether or not earlier ones have been answered. Latency counts
 * from when a trip was due, so a stall is charged to every trip that it held up.
 */
public record FixedRate(int clients, int perSecond, Script script) implements Traffic {
    @Override
    public void start(Session session) {
        List<List<Trip>> trips =
                IntStream.range(0, clients).mapToObj(script::trips).toList();
        List<Connection> connections = session.open(clients, client -> Trip.PING);
        long interval = TimeUnit.SECONDS.toNanos(1) / perSecond;
        long first = System.nanoTime();
        Runnable sendWhatIsDue = new Runnable() {
            private long sent;

            @Override
            public void run() {
                while (first + sent * interval <= System.nanoTime()) {
                    if (!session.tryBegin()) {
                        return;
                    }
                    long due = first + sent * interval;
                    int client = (int) (sent % clients);
                    List<Trip> own = trips.get(client);
                    Trip trip = own.get((int) (sent++ / clients % own.size()));
                    connections.get(client).send(trip, () -> session.end(trip.requests(), due));
                }
                session.loop().schedule(this, first + sent * interval - System.nanoTime(), TimeUnit.NANOSECONDS);
            }
        };
        session.loop().execute(sendWhatIsDue);
    }
}
