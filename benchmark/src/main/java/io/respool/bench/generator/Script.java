package io.respool.bench.generator;

import java.util.List;

/** The round trips that each client repeats. */
@FunctionalInterface
public interface Script {
    List<Trip> trips(int client);

    /** The same trips for clients of other numbers, and so on other keys, left out of the figures. */
    default Script uncounted() {
        return client ->
                trips(-1 - client).stream().map(trip -> trip.countedAs(0)).toList();
    }
}
