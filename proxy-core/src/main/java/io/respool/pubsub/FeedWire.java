package io.respool.pubsub;

import io.respool.node.OwnConnection;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.List;
import java.util.function.Consumer;

/**
 * Sends the commands of one pub/sub connection. Redis answers a (un)subscribe with one acknowledgement for each name or
 * with one error, and a connection expects one reply, so all acknowledgements but the last are counted off here. Confined
 * to the home loop.
 */
final class FeedWire {
    static final String PING = "ping";

    /** What an acknowledgement turns out to be. */
    enum Ack {
        /** More are to come for the same command. */
        EARLY,
        LAST,
        /** No command asked for it. */
        UNASKED
    }

    private static final class Sent {
        final String word;
        final List<String> names;
        int acknowledged;

        Sent(String word, List<String> names) {
            this.word = word;
            this.names = names;
        }

        boolean awaits() {
            return acknowledged < names.size();
        }
    }

    final OwnConnection connection;
    private final ArrayDeque<Sent> inFlight = new ArrayDeque<>();

    FeedWire(OwnConnection connection) {
        this.connection = connection;
    }

    void send(String word, List<String> names, Consumer<Reply> callback) {
        Sent sent = new Sent(word, names);
        inFlight.add(sent);
        connection.send(Resp.command(word, names), reply -> {
            inFlight.remove(sent);
            // A slot that moves while its SUNSUBSCRIBE is in flight gives that command both an acknowledgement and an
            // error.
            boolean anothers = reply.isError() ? names.isEmpty() && reply.isError("MOVED ") : sent.awaits();
            if (anothers) {
                connection.abort("its replies no longer match its commands");
            }
            callback.accept(anothers ? Reply.LOST : reply);
        });
    }

    Ack acknowledged(String word, String name) {
        Sent head = inFlight.peek();
        if (head == null
                || !head.awaits()
                || !head.word.equals(word)
                || !head.names.get(head.acknowledged).equals(name)) {
            return Ack.UNASKED;
        }
        head.acknowledged++;
        return head.awaits() ? Ack.EARLY : Ack.LAST;
    }
}
