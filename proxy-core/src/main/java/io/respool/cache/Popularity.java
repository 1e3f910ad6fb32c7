package io.respool.cache;

/**
 * Guesses which keys are worth caching, before anything is spent on them. A key needs a few reads to come in, and a few
 * hits for each write to stay. The table has a fixed size and no lock, since a lost update only moves a guess.
 */
final class Popularity {
    private static final int SLOT_BITS = 17;
    private static final int POPULAR = 3;
    private static final int HITS_PER_WRITE = 4;
    private static final int MOST = 60;

    /** A key that was not worth it stays out for about this many reads, so that trying again costs little. */
    private static final int PENALTY = -120;

    /** Each holds the upper bits of a key's hash, and its score in the lowest byte. */
    private final int[] slots = new int[1 << SLOT_BITS];

    /** Counts a read of the key, and says whether the key is popular. */
    boolean read(String key) {
        int tag = tag(key);
        int slot = slot(key);
        int known = slots[slot];
        int score = (byte) known;
        if ((known & ~0xFF) != tag) {
            // Another key has the slot, and loses it bit by bit.
            slots[slot] = score == 0 ? tag | 1 : (known & ~0xFF) | ((score - Integer.signum(score)) & 0xFF);
            return false;
        }
        if (score < POPULAR) {
            slots[slot] = tag | (++score & 0xFF);
        }
        return score >= POPULAR;
    }

    boolean isPopular(String key) {
        int known = slots[slot(key)];
        return (known & ~0xFF) == tag(key) && (byte) known >= POPULAR;
    }

    void hit(String key) {
        add(key, 1);
    }

    void written(String key) {
        add(key, -HITS_PER_WRITE);
    }

    void turnedAway(String key) {
        add(key, PENALTY);
    }

    private void add(String key, int change) {
        int slot = slot(key);
        int known = slots[slot];
        int score = (byte) known + change;
        if ((known & ~0xFF) == tag(key) && score <= MOST) {
            slots[slot] = (known & ~0xFF) | ((change < 0 && score < POPULAR ? PENALTY : score) & 0xFF);
        }
    }

    private static int slot(String key) {
        return (key.hashCode() * 0x9E3779B9) >>> (Integer.SIZE - SLOT_BITS);
    }

    private static int tag(String key) {
        return (key.hashCode() * 0x85EBCA6B) & ~0xFF;
    }
}
