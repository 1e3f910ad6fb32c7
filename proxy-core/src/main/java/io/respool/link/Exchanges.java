package io.respool.link;

import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** A first-in, first-out queue of exchanges, linked through themselves. */
final class Exchanges {
    private @Nullable Exchange head;
    private @Nullable Exchange tail;
    private int load;

    @Nullable
    Exchange peek() {
        return head;
    }

    boolean isEmpty() {
        return head == null;
    }

    /** The commands in it, with those of followers. */
    int load() {
        return load;
    }

    /** Counts a follower that one of its exchanges has gained. */
    void countFollower() {
        load++;
    }

    void add(Exchange exchange) {
        append(exchange, exchange, exchange.load());
    }

    void moveTo(Exchanges other) {
        if (head != null && tail != null) {
            other.append(head, tail, load);
            head = null;
            tail = null;
            load = 0;
        }
    }

    @Nullable
    Exchange poll() {
        Exchange first = head;
        if (first != null) {
            head = first.next;
            first.next = null;
            load -= first.load();
            if (head == null) {
                tail = null;
            }
        }
        return first;
    }

    boolean anyMatch(Predicate<Exchange> test) {
        for (Exchange exchange = head; exchange != null; exchange = exchange.next) {
            for (Exchange taker = exchange; taker != null; taker = taker.follower) {
                if (test.test(taker)) {
                    return true;
                }
            }
        }
        return false;
    }

    private void append(Exchange first, Exchange last, int moreLoad) {
        if (tail == null) {
            head = first;
        } else {
            tail.next = first;
        }
        tail = last;
        load += moreLoad;
    }
}
