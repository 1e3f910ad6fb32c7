package io.respool.bench.generator;

import java.util.List;

/** Caching clients, each with a key. A request is a tracked GET, another client's SET, and the invalidation. */
public record Invalidation(int caches) implements Traffic {
    private static final String VALUE = "v".repeat(64);
    private static final Trip TRACK = Trip.HELLO_3.and(Trip.of(Reply.OK, "CLIENT", "TRACKING", "ON"));

    @Override
    public void start(Session session) {
        List<Connection> writers = session.open(caches, client -> Trip.set(key(client), VALUE));
        List<Connection> readers = session.open(caches, client -> TRACK);
        for (int i = 0; i < caches; i++) {
            String key = key(i);
            Trip notice = Trip.push(">2\r\n" + Reply.bulk("invalidate") + Reply.array(key));
            Cache cache = new Cache(
                    session, readers.get(i), writers.get(i), Trip.get(key, VALUE), Trip.set(key, VALUE), notice);
            session.loop().execute(cache::cycle);
        }
    }

    private static String key(int client) {
        return "cached:" + client;
    }

    private record Cache(Session session, Connection reader, Connection writer, Trip get, Trip set, Trip notice) {
        void cycle() {
            if (session.tryBegin()) {
                long since = System.nanoTime();
                reader.send(get, () -> {
                    reader.send(notice, () -> {
                        session.end(1, since);
                        cycle();
                    });
                    writer.send(set, () -> {});
                });
            }
        }
    }
}
