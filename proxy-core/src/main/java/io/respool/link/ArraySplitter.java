package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.resp.ReplyScanner;
import io.respool.resp.Resp;
import io.respool.resp.Window;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Objects;

/**
 * Hands the elements of a call's last reply to other calls as they arrive, so that each is held at its own client's charge
 * and only until it is whole. The call itself gets an empty array in their place. A last reply that is no array stays with it.
 */
final class ArraySplitter {
    private enum State {
        FRAMES,
        HEADER,
        ELEMENTS
    }

    private final Call whole;
    private final ArrayDeque<Call> parts;
    private final ReplyScanner scanner = new ReplyScanner();
    private final Window window = new Window();
    private State state = State.FRAMES;
    private int framesLeft;
    private boolean isNull;

    /** Each part takes as many elements as it has commands. */
    ArraySplitter(Call whole, List<Call> parts) {
        this.whole = whole;
        this.parts = new ArrayDeque<>(parts);
        framesLeft = whole.commands;
    }

    /** Borrows all that is readable in the buffer. */
    void take(ByteBuf in) {
        window.clear();
        for (int at = 0; at < in.writerIndex(); ) {
            if (state == State.FRAMES && framesLeft == 1 && !scanner.insideFrame() && in.getByte(at) == '*') {
                state = State.HEADER;
            }
            if (state == State.HEADER) {
                readHeader(in.getByte(at++));
                continue;
            }
            int after = scanner.next(in, at, window);
            int end = after == ReplyScanner.INCOMPLETE ? in.writerIndex() : after;
            Call taker = state == State.FRAMES ? whole : Objects.requireNonNull(parts.peek());
            taker.gather(in, at, end - at);
            if (after != ReplyScanner.INCOMPLETE && state == State.FRAMES) {
                framesLeft--;
            } else if (after != ReplyScanner.INCOMPLETE && --taker.repliesOwed == 0) {
                parts.remove().completed();
            }
            at = end;
        }
    }

    private void readHeader(byte next) {
        isNull |= next == '-';
        if (next == '\n') {
            byte[] standIn = isNull ? Resp.nullArray(2) : Resp.array(List.of());
            whole.gather(Unpooled.wrappedBuffer(standIn), 0, standIn.length);
            state = State.ELEMENTS;
        }
    }

    /** Lets go of a part that was cut short. */
    void end() {
        parts.forEach(Call::letGoOfReplies);
    }
}
