package io.respool.bench.generator;

import java.util.List;
import java.util.function.IntFunction;

/** Clients that each send their next trip as soon as the last is answered. */
public record ClosedLoop(int clients, IntFunction<Trip> greeting, Script script) implements Traffic {
    public ClosedLoop(int clients, Script script) {
        this(clients, client -> Trip.PING, script);
    }

    @Override
    public void start(Session session) {
        List<Connection> connections = session.open(clients, greeting);
        for (int i = 0; i < clients; i++) {
            Client client = new Client(session, connections.get(i), script.trips(i));
            session.loop().execute(() -> client.send(0, System.nanoTime()));
        }
    }

    private record Client(Session session, Connection connection, List<Trip> trips) {
        void send(int index, long sinceNanos) {
            if (session.tryBegin()) {
                Trip trip = trips.get(index);
                connection.send(trip, () -> {
                    session.end(trip.requests(), sinceNanos);
                    send((index + 1) % trips.size(), trip.requests() == 0 ? sinceNanos : System.nanoTime());
                });
            }
        }
    }
}
