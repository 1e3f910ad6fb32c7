package io.respool.upstream;

import org.jspecify.annotations.Nullable;

/** A first-in, first-out queue of exchanges, linked through themselves. */
final class Exchanges {
    private @Nullable Exchange head;
    private @Nullable Exchange tail;
    private int commands;

    @Nullable
    Exchange peek() {
        return head;
    }

    boolean isEmpty() {
        return head == null;
    }

    int commands() {
        return commands;
    }

    void add(Exchange exchange) {
        append(exchange, exchange, exchange.commands);
    }

    void moveTo(Exchanges other) {
        if (head != null && tail != null) {
            other.append(head, tail, commands);
            head = null;
            tail = null;
            commands = 0;
        }
    }

    @Nullable
    Exchange poll() {
        Exchange first = head;
        if (first != null) {
            head = first.next;
            first.next = null;
            commands -= first.commands;
            if (head == null) {
                tail = null;
            }
        }
        return first;
    }

    private void append(Exchange first, Exchange last, int count) {
        if (tail == null) {
            head = first;
        } else {
            tail.next = first;
        }
        tail = last;
        commands += count;
    }
}
