package io.respool.tracking;

/**
 * Keys that have lately changed or been asked for again, and so may use the room that {@link ArmedKeys} keeps. It has a
 * fixed size, in which newer keys overwrite older ones. Any thread may call it, since a lost update only delays a key.
 */
final class BusyKeys {
    private static final int SLOT_BITS = 12;

    private final int[] hashes = new int[1 << SLOT_BITS];

    void add(String key) {
        hashes[slot(key)] = key.hashCode();
    }

    boolean contains(String key) {
        return hashes[slot(key)] == key.hashCode();
    }

    private static int slot(String key) {
        return (key.hashCode() * 0x9E3779B9) >>> (Integer.SIZE - SLOT_BITS);
    }
}
