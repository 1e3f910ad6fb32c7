package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.respool.net.ByteQueue;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Unsent exchanges in order, with the bytes of their requests. */
public final class Unsent {
    static final int CHUNK_BYTES = 16 * 1024;

    final Exchanges exchanges = new Exchanges();
    final ByteQueue bytes = new ByteQueue(CHUNK_BYTES);

    int traits;

    public boolean isEmpty() {
        return exchanges.isEmpty();
    }

    public long size() {
        return bytes.size();
    }

    /** The commands in it, with those of followers. */
    public int load() {
        return exchanges.load();
    }

    /** Those of its exchanges together. */
    public int traits() {
        return traits;
    }

    /** Counts a follower that one of its exchanges has gained. */
    public void countFollower() {
        exchanges.countFollower();
    }

    public void addSenders(Set<Object> senders) {
        for (Exchange exchange = exchanges.peek(); exchange != null; exchange = exchange.next) {
            if (exchange.sender() != null) {
                senders.add(exchange.sender());
            }
        }
    }

    /** Borrows the buffer. */
    public void add(Exchange exchange, ByteBuf in, int index, int length) {
        long before = bytes.size();
        bytes.add(in, index, length);
        if (exchange.fence != null) {
            bytes.add(exchange.fence.command());
        }
        exchange.requestBytes = (int) (bytes.size() - before);
        link(exchange);
    }

    public void moveTo(Unsent other) {
        exchanges.moveTo(other.exchanges);
        bytes.moveTo(other.bytes);
        other.traits |= traits;
        traits = 0;
    }

    /** Moves the first exchange, if there is one. */
    void moveFirstTo(Unsent other) {
        Exchange first = exchanges.poll();
        if (first != null) {
            bytes.take(first.requestBytes, other.bytes);
            other.link(first);
        }
        traits = isEmpty() ? 0 : traits;
    }

    /** Moves the exchanges that pass the test, which sees each once and in order. */
    public void moveTo(Unsent other, Predicate<Exchange> test) {
        Unsent all = new Unsent();
        moveTo(all);
        for (Exchange first; (first = all.exchanges.peek()) != null; ) {
            all.moveFirstTo(test.test(first) ? other : this);
        }
    }

    /** Takes out the exchanges that pass the test, followers too. A follower that stays takes its leader's place. */
    public void remove(Predicate<Exchange> test, List<Exchange> removed) {
        if (!exchanges.anyMatch(test)) {
            return;
        }
        Unsent all = new Unsent();
        moveTo(all);
        for (Exchange first; (first = all.exchanges.poll()) != null; ) {
            Exchange leader = without(first, test, removed);
            all.bytes.take(first.requestBytes, leader == null ? null : bytes);
            if (leader != null) {
                leader.requestBytes = first.requestBytes;
                link(leader);
            }
        }
    }

    /** The chain of an exchange and its followers, less those that pass the test. */
    private static @Nullable Exchange without(Exchange first, Predicate<Exchange> test, List<Exchange> removed) {
        Exchange kept = null;
        for (Exchange taker = first, following; taker != null; taker = following) {
            following = taker.follower;
            taker.follower = null;
            if (test.test(taker)) {
                removed.add(taker);
            } else {
                taker.follower = kept;
                kept = taker;
            }
        }
        return kept;
    }

    private void link(Exchange exchange) {
        traits |= exchange.traits;
        exchanges.add(exchange);
    }
}
