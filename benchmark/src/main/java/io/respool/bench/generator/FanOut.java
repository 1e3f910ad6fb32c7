package io.respool.bench.generator;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** Subscribers to one channel. A request is a message, timed until the last of them has it; then the next is sent. */
public record FanOut(int subscribers) implements Traffic {
    private static final String CHANNEL = "news";
    private static final String TEXT = "m".repeat(64);
    private static final Trip SUBSCRIBE = Trip.of(
            Reply.exactly("*3\r\n" + Reply.bulk("subscribe") + Reply.bulk(CHANNEL) + ":1\r\n"), "SUBSCRIBE", CHANNEL);
    private static final Trip PUBLISH = Trip.of(Reply.INTEGER, "PUBLISH", CHANNEL, TEXT);
    private static final Trip MESSAGE = Trip.push(Reply.array("message", CHANNEL, TEXT));

    @Override
    public void start(Session session) {
        Connection publisher = session.open(1, client -> Trip.PING).get(0);
        List<Connection> audience = session.open(subscribers, client -> SUBSCRIBE);
        session.loop().execute(() -> publish(session, publisher, audience));
    }

    private static void publish(Session session, Connection publisher, List<Connection> audience) {
        if (!session.tryBegin()) {
            return;
        }
        long since = System.nanoTime();
        AtomicInteger missing = new AtomicInteger(audience.size() + 1);
        Runnable arrived = () -> {
            if (missing.decrementAndGet() == 0) {
                session.end(1, since);
                publish(session, publisher, audience);
            }
        };
        audience.forEach(subscriber -> subscriber.send(MESSAGE, arrived));
        publisher.send(PUBLISH, arrived);
    }
}
