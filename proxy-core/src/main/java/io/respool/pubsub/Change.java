package io.respool.pubsub;

import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One (un)subscribe command of a client's, as the home loop gets it.
 *
 * @param protocol that of the acknowledgements
 * @param ahead whether the client is only to listen for now, unacknowledged, because the command waits in a transaction
 * @param silent tells the topics that are not to be asked of Redis
 */
record Change(Topic.Kind kind, Request request, int protocol, boolean ahead, Predicate<Topic> silent, Outcome outcome) {
    /** What a subscription and an attachment's hold on it take of the heap, beside the name. A subscription that is shared costs each holder less. */
    private static final int TAP_BYTES = 248;

    /** The most topics in one slice, and in one command to Redis. */
    static final int SLICE_TOPICS = 500;

    /** The most bytes of names in one slice, unless one name is longer. */
    private static final int SLICE_BYTES = 64 * 1024;

    /** Work on this few topics costs no more than any other command, and does not queue. */
    private static final int FEW_TOPICS = 16;

    /** Is told how it goes, on the client's loop and in order with its messages. */
    interface Outcome {
        /**
         * Another slice has taken effect.
         *
         * @param topics by how many the client's topics of that kind have grown
         * @param bytes by how much what is held for it has grown
         */
        void advanced(byte[] acknowledgements, int topics, long bytes);

        /** With an error, the slices that were not acknowledged have had no effect. */
        void ended(Optional<Reply> error);
    }

    /** Runs the work on a slice, out of that many topics, in its turn. */
    static void inTurn(Loop home, int topics, Runnable work) {
        if (topics <= FEW_TOPICS) {
            work.run();
        } else {
            home.slicer.later(work);
        }
    }

    static long cost(int nameLength) {
        return (long) TAP_BYTES + nameLength;
    }

    /** The slice of its topics that begins at that argument. */
    List<Topic> slice(int from) {
        List<Topic> topics = new ArrayList<>();
        long bytes = 0;
        for (int i = from; i < request.size() && topics.size() < SLICE_TOPICS && bytes < SLICE_BYTES; i++) {
            topics.add(new Topic(kind, request.get(i)));
            bytes += request.length(i);
        }
        return topics;
    }

    byte[] acknowledgement(String word, @Nullable Topic topic, int count) {
        byte[] name = topic == null ? Resp.nullBulk(protocol) : Resp.bulk(topic.name());
        return Resp.push(List.of(Resp.bulk(word), name, Resp.integer(count)), protocol);
    }
}
