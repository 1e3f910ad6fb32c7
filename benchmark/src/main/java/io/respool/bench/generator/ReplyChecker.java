package io.respool.bench.generator;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.respool.bench.measure.RunFailure;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Queue;

/** Compares one connection's bytes, as they come, with the replies that are due. It parses and keeps nothing. */
final class ReplyChecker {
    private static final int QUOTED_BYTES = 80;

    private record Due(Trip trip, Runnable then) {}

    private final Queue<Due> due = new ArrayDeque<>();
    private int replyIndex;
    private int startMatched;
    private int endMatched;

    void expect(Trip trip, Runnable then) {
        due.add(new Due(trip, then));
    }

    /** Takes the next bytes, and runs the callback of each trip that they complete. */
    void accept(byte[] data, int length) {
        int at = 0;
        while (at < length) {
            Due head = due.peek();
            if (head == null) {
                throw wrong(data, at, length);
            }
            Reply reply = head.trip.replies().get(replyIndex);
            int count = Math.min(length - at, reply.start().length - startMatched);
            if (!Arrays.equals(data, at, at + count, reply.start(), startMatched, startMatched + count)) {
                throw wrong(data, at, length);
            }
            at += count;
            startMatched += count;
            byte[] end = reply.end();
            for (; at < length && endMatched < end.length; at++) {
                endMatched = data[at] == end[endMatched] ? endMatched + 1 : data[at] == end[0] ? 1 : 0;
            }
            if (startMatched == reply.start().length && endMatched == end.length) {
                finishReply(head);
            }
        }
    }

    private void finishReply(Due head) {
        startMatched = 0;
        endMatched = 0;
        if (++replyIndex == head.trip.replies().size()) {
            replyIndex = 0;
            due.remove();
            head.then.run();
        }
    }

    private static RunFailure wrong(byte[] data, int at, int length) {
        String text = new String(data, at, Math.min(length - at, QUOTED_BYTES), ISO_8859_1);
        return new RunFailure(
                "answered `" + text.replaceAll("[^ -~]+|[`|]", " ").strip() + "`");
    }
}
