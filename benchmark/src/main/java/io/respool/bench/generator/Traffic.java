package io.respool.bench.generator;

/** What the clients of a load do. */
@FunctionalInterface
public interface Traffic {
    /** Connects the clients and sets them going, to run until the session finishes. */
    void start(Session session);

    /** Clients that connect and then send nothing. */
    static Traffic idle(int clients) {
        return idle(clients, Trip.PING);
    }

    /** Clients that make one trip and then send nothing. */
    static Traffic idle(int clients, Trip first) {
        return session -> session.open(clients, client -> first);
    }

    /** This traffic, with another already running beside it. */
    default Traffic beside(Traffic other) {
        return session -> {
            other.start(session);
            start(session);
        };
    }
}
