package io.respool.system.faults.history;

/** What a client does over and over. {@link Steps} has the commands. */
public enum Habit {
    /** Pipelines, transactions, watches, pops and short subscriptions. */
    MIXED(Manner.BYSTANDER, 20),
    /** The same, from a client with a short timeout. */
    HASTY(Manner.LEAVER, 300),
    PRODUCER(Manner.BYSTANDER, 100),
    BULK_PRODUCER(Manner.BYSTANDER, 100),
    /** Is nearly always blocked. */
    CONSUMER(Manner.BYSTANDER, 2),
    /** Spends most of its time on the job, so its queue backs up. */
    SLOW_CONSUMER(Manner.BYSTANDER, 200),
    VANISHING_CONSUMER(Manner.LEAVER, 50),
    LISTENER(Manner.BYSTANDER, 2),
    /** Caches a key, and waits to hear of its change. */
    CACHER(Manner.BYSTANDER, 100),
    /** Reads a few keys many times for each write, so that a proxy's read cache serves it. */
    HOT_READER(Manner.BYSTANDER, 10),
    HOT_WRITER(Manner.BYSTANDER, 200),
    /** Watches and waits on keys that are never used again. */
    UNIQUE_KEYS(Manner.BYSTANDER, 30),
    /** Runs scripts that write, and then return the errors of Redis and of the proxy as their own. */
    ERROR_SCRIPTS(Manner.BYSTANDER, 100),
    /** Watches a key of its own for a while, and tries again when the commit aborts. */
    RETRIER(Manner.BYSTANDER, 100),
    /** Commits at the same moments as the others of its kind, often under a watch, and may wait for each QUEUED. */
    COMMITTER(Manner.BYSTANDER, 10),
    /** Waits for a reply that never comes, on a new key each time. */
    CALLER(Manner.BYSTANDER, 5),
    /** Writes and reads values of up to a few megabytes. */
    BULKY(Manner.BYSTANDER, 600),
    /** Sends more, or asks for more, than a small limit lets the proxy hold, and reads late. */
    HOARDER(Manner.OFFENDER, 400),
    /** Plays {@link Episode}s. */
    PLAYER(Manner.BYSTANDER, 20),
    MONITOR(Manner.OFFENDER, 600),
    /** Moves up to hundreds of megabytes at once. */
    HOG(Manner.OFFENDER, 2500);

    public enum Manner {
        /** Waits for every reply and stays within every limit, so it must fare as well as it does directly. */
        BYSTANDER,
        /** Closes its connection when a reply is late. */
        LEAVER,
        /** Passes limits, and may be closed for that. */
        OFFENDER
    }

    public final Manner manner;
    final int longestRestMillis;

    Habit(Manner manner, int longestRestMillis) {
        this.manner = manner;
        this.longestRestMillis = longestRestMillis;
    }
}
