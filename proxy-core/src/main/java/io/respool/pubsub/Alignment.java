package io.respool.pubsub;

import java.util.Arrays;

/**
 * Finds where two links are in one stream of messages. The <i>old</i> link has all of it. The <i>new</i> one joined
 * later, so it lacks the first few, and Redis does not say how many. Two facts narrow that number down. When a command is
 * answered on one link, that link has had every message that the other had been seen to have before the command was
 * sent. And a message must have the same content on both.
 */
final class Alignment {
    /** How many messages of the overlap are compared for each candidate. */
    private static final int SAMPLES = 32;

    private final Fingerprints onOld = new Fingerprints();
    private final Fingerprints onNew = new Fingerprints();

    /** The bounds of the number of messages that the new link lacks. */
    private int least;

    private int most = Integer.MAX_VALUE;

    private static final class Fingerprints {
        int[] values = new int[16];
        int size;

        void add(int value) {
            values = size == values.length ? Arrays.copyOf(values, 2 * size) : values;
            values[size++] = value;
        }
    }

    void addOld(int fingerprint) {
        onOld.add(fingerprint);
    }

    void addNew(int fingerprint) {
        onNew.add(fingerprint);
    }

    int oldCount() {
        return onOld.size;
    }

    int newCount() {
        return onNew.size;
    }

    /** The old link has answered a command that was sent when the new one had that many messages. */
    void oldAnswered(int newCountAtSend) {
        most = Math.min(most, onOld.size - newCountAtSend);
        narrow();
    }

    /** The new link has answered a command that was sent when the old one had that many messages. */
    void newAnswered(int oldCountAtSend) {
        least = Math.max(least, oldCountAtSend - onNew.size);
        narrow();
    }

    boolean isKnown() {
        return least == most;
    }

    /** By how many messages the old link is ahead of the new, once that {@link #isKnown}. */
    int lead() {
        return onOld.size - least - onNew.size;
    }

    private void narrow() {
        while (least < most && !fits(least)) {
            least++;
        }
        while (least < most && !fits(most)) {
            most--;
        }
    }

    /** False proves that the new link does not lack that many. True proves nothing. */
    private boolean fits(int lacking) {
        int overlap = Math.min(onNew.size, onOld.size - lacking);
        for (int back = 1; back <= Math.min(overlap, SAMPLES); back++) {
            if (onNew.values[overlap - back] != onOld.values[lacking + overlap - back]) {
                return false;
            }
        }
        return true;
    }
}
