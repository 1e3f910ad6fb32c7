package io.respool.bench.generator;

import java.io.ByteArrayOutputStream;
import java.util.List;

/**
 * One round trip: commands that are written together, and the replies that they must get.
 *
 * @param requests what it counts as. A trip that counts as none is timed together with the next
 */
public record Trip(byte[] commands, List<Reply> replies, int requests) {
    public static final Trip PING = of(Reply.PONG, "PING");
    public static final Trip HELLO_3 = of(Reply.HELLO_3, "HELLO", "3");

    public static Trip of(Reply reply, String... command) {
        return new Trip(Reply.bytes(Reply.array(command)), List.of(reply), 1);
    }

    public static Trip set(String key, String value) {
        return of(Reply.OK, "SET", key, value);
    }

    public static Trip get(String key, String value) {
        return of(Reply.value(value), "GET", key);
    }

    /** Sends nothing, and waits for a message. */
    static Trip push(String resp) {
        return new Trip(new byte[0], List.of(Reply.exactly(resp)), 1);
    }

    /** Trips written as one. */
    public static Trip pipeline(List<Trip> trips) {
        ByteArrayOutputStream commands = new ByteArrayOutputStream();
        trips.forEach(trip -> commands.writeBytes(trip.commands));
        return new Trip(
                commands.toByteArray(),
                trips.stream().flatMap(trip -> trip.replies.stream()).toList(),
                trips.stream().mapToInt(Trip::requests).sum());
    }

    public Trip and(Trip next) {
        return pipeline(List.of(this, next));
    }

    public Trip countedAs(int count) {
        return new Trip(commands, replies, count);
    }
}
