package io.respool.cache;

import io.respool.command.Command;
import io.respool.feature.Caller;
import io.respool.feature.ClientPart;
import io.respool.feature.Deployment;
import io.respool.feature.Statement;
import io.respool.feature.Suspension;
import io.respool.net.Countdown;
import io.respool.node.Node;
import io.respool.resp.Request;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One client's consecutive reads that the cache may answer. They are served in rounds, once its earlier commands have been
 * answered: fill what is missing, pass a {@link Barrier}, and answer from the front while the entries are current. No read is
 * answered from an earlier moment than the one before it, as on Redis.
 */
final class CachedReads implements ClientPart {
    private static final int MOST_READS = 128;

    /** After so many rounds that answer nothing, the first read goes to Redis. */
    private static final int MOST_ROUNDS = 2;

    /** A pipeline may be stopped this many times, and as often again for each so many stops that it was spared. */
    private static final int MOST_STOPS = 2;

    private static final int STOPS_PERIOD = 256;

    private final Caller client;
    private final Deployment deployment;
    private final CacheFeature feature;
    private final ReadCache cache;
    private final LoopCache local;
    private final ArrayDeque<Read> reads = new ArrayDeque<>(2);

    private boolean gathering;
    private int rounds;
    private int stopsWanted;

    /** The client's count of writes when it was last looked at, and a time by which those had been answered. */
    private int writesSeen;

    private long writtenNanos;

    CachedReads(Caller client, Deployment deployment, CacheFeature feature, ReadCache cache, LoopCache local) {
        this.deployment = deployment;
        this.client = client;
        this.feature = feature;
        this.cache = cache;
        this.local = local;
    }

    void add(Read read) {
        stopsWanted = !gathering && client.replies().isIdle() ? 0 : stopsWanted;
        reads.add(read);
        gathering = true;
    }

    /** Whether a read may wait for the commands before it, so as to be a hit. Each such stop costs the pipeline two round trips. */
    boolean takeStop() {
        return Math.floorMod(stopsWanted++, STOPS_PERIOD) < MOST_STOPS;
    }

    boolean isGathering() {
        return gathering;
    }

    @Override
    public boolean seesEveryCommand() {
        return gathering;
    }

    @Override
    public boolean joinsDeferred(Command command, Request request) {
        return gathering
                && reads.size() < MOST_READS
                && !feature.keysIfCacheable(command, request).isEmpty()
                && client.state().verified().mayRun(client.state().db, command, request);
    }

    @Override
    public boolean answerDeferred() {
        boolean any = gathering;
        gathering = false;
        if (any) {
            client.sequence().afterReplies(this::round);
        }
        return any;
    }

    private void round() {
        if (reads.isEmpty()) {
            return;
        }
        long start = client.loop().nanos();
        cache.used(start);
        if (writesSeen != client.state().writes) {
            writesSeen = client.state().writes;
            writtenNanos = start;
        }
        int strangers = 0;
        for (Read read : reads) {
            strangers += lookUp(read, start) ? 0 : 1;
        }
        if (4 * strangers > reads.size() && strangers > 1) {
            forward(reads.size());
        } else if (!reads.element().hasEntries() || ++rounds > MOST_ROUNDS) {
            forward(takeStop() ? 1 : reads.size());
        } else if (reads.element().isCurrent(start) && !isAnyFilling()) {
            prove();
        } else {
            awaitFills(start);
        }
    }

    /** Finds its entries, or starts to fill them, and says whether there is one for each. */
    private boolean lookUp(Read read, long now) {
        for (int i = 0; i < read.entries.length; i++) {
            Entry entry = cache.store.find(read.name(i));
            if (entry == null || (entry.state() == Entry.State.CURRENT && !entry.isCurrent(now))) {
                entry = fill(read, i, now);
            }
            read.entries[i] = entry;
            read.missed |= entry == null || entry.state() != Entry.State.CURRENT;
        }
        return read.hasEntries();
    }

    private @Nullable Entry fill(Read read, int index, long now) {
        List<String> keys = read.keysOf(index);
        Node node = deployment.router().topology().owner(keys.get(0));
        if (!node.isUp() || !cache.store.popularity.isPopular(keys.get(0))) {
            return null;
        }
        if (!local.takeFill()) {
            cache.store.popularity.turnedAway(keys.get(0));
            return null;
        }
        int slot = Math.max(0, deployment.router().slot(keys));
        Entry fresh = new Entry(read.name(index), keys, node, slot, now);
        Entry entry = cache.store.beginFill(fresh);
        if (entry == fresh) {
            cache.home.execute(new Fill(cache, fresh, read.statement.command(), client)::start);
        }
        return entry;
    }

    private boolean isAnyFilling() {
        for (Read read : reads) {
            for (Entry entry : read.entries) {
                if (entry != null && entry.state() == Entry.State.FILLING) {
                    return true;
                }
            }
        }
        return false;
    }

    private void awaitFills(long startNanos) {
        Countdown fills = new Countdown(client.sequence().await(() -> {
            if (reads.element().wasReadAfter(startNanos)) {
                answer();
            }
            prove();
        }));
        for (Read read : reads) {
            for (Entry entry : read.entries) {
                if (entry != null && entry.state() != Entry.State.CURRENT) {
                    entry.whenFilled(fills.add());
                }
            }
        }
        fills.start();
    }

    /** Makes sure that the current entries at the front were so after their reads arrived, or recently enough. */
    private void prove() {
        long now = client.loop().nanos();
        long needed = now - feature.stalenessNanos();
        needed = writesSeen != 0 && writtenNanos - needed > 0 ? writtenNanos : needed;
        List<Barrier> barriers = new ArrayList<>(1);
        int count = 0;
        for (Read read : reads) {
            if (!read.isCurrent(now)) {
                break;
            }
            count++;
            for (int i = 0; i < read.entries.length; i++) {
                Entry entry = read.entry(i);
                Source source = cache.source(entry.node);
                boolean proven = source.isProvenAt(entry.slot, needed) && entry.node.isUp();
                // A cluster has too many slots to prove them all in the background, so a hit renews its own in good
                // time.
                boolean ageing = source.swapDetector == null
                        && !source.isProvenAt(entry.slot, now - feature.stalenessNanos() / 2);
                if (!proven || ageing || Barrier.isTouchDue(entry, now)) {
                    Barrier barrier = local.barrier(source);
                    barrier.add(entry, now);
                    if (!proven && !barriers.contains(barrier)) {
                        barriers.add(barrier);
                    }
                }
            }
        }
        if (barriers.isEmpty()) {
            answerCurrent(count);
        } else {
            await(barriers, count);
        }
    }

    private void await(List<Barrier> barriers, int count) {
        Suspension suspension = client.sequence().suspend();
        int[] left = {barriers.size()};
        boolean[] failed = {false};
        for (Barrier barrier : barriers) {
            barrier.whenAnswered(held -> {
                failed[0] |= !held;
                if (--left[0] == 0) {
                    suspension.resume(failed[0] ? () -> forward(reads.size()) : () -> answerCurrent(count));
                }
            });
        }
    }

    /** Answers up to that many reads, stopping at one whose entry the barrier has made void. */
    private void answerCurrent(int count) {
        long now = client.loop().nanos();
        for (int i = 0; i < count && reads.element().isCurrent(now); i++) {
            answer();
        }
        round();
    }

    private void answer() {
        Read read = reads.remove();
        rounds = 0;
        if (read.missed) {
            cache.store.misses.increment();
        } else {
            cache.store.hits.increment();
            read.keys.forEach(cache.store.popularity::hit);
        }
        client.reply(read.reply());
        client.replies().served(read.statement);
    }

    /** Sends that many reads to Redis, and goes on when they have been answered. */
    private void forward(int count) {
        rounds = 0;
        if (count == 0) {
            if (!reads.isEmpty()) {
                client.sequence().afterReplies(this::round);
            }
            return;
        }
        Statement read = reads.remove().statement;
        cache.store.misses.increment();
        client.sending().send(read.command(), read.request(), null, () -> forward(count - 1));
    }
}
