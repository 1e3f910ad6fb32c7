package io.respool.system.simulation.world;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** One direction of a TCP connection. Bytes arrive in order, in pieces and after a delay, and only a window of them fits. */
final class Pipe {
    /** How a pipe has ended, once its bytes have been read. */
    enum End {
        NOT_YET,
        FINISHED,
        RESET
    }

    private final Scheduler scheduler;
    final Wiring wiring;
    private final SplittableRandom random;

    /** What has arrived, and what would have if the pipe were not silent. */
    private final ArrayDeque<ByteBuffer> arrived = new ArrayDeque<>();

    private final ArrayDeque<Runnable> heldUp = new ArrayDeque<>();

    private End end = End.NOT_YET;
    private int unread;
    private long lastArrivalNanos;
    private long totalRead;
    private boolean silent;

    Runnable onReadable = () -> {};
    Runnable onWritable = () -> {};

    Pipe(Scheduler scheduler, Wiring wiring) {
        this.scheduler = scheduler;
        this.wiring = wiring;
        random = scheduler.newRandom();
    }

    /** Moves as many bytes as fit. */
    static void move(ByteBuffer from, ByteBuffer to) {
        int count = Math.min(from.remaining(), to.remaining());
        to.put(from.slice(from.position(), count));
        from.position(from.position() + count);
    }

    int room() {
        return wiring.windowBytes() - unread;
    }

    /**
     * Takes bytes that fit its room, and keeps the array.
     *
     * @param divisible false if their number varies from run to run, so that a cut would not always fall alike
     */
    void write(byte[] bytes, boolean divisible) {
        unread += bytes.length;
        int from = 0;
        for (int cuts = random.nextInt(100) < wiring.splitPercent() ? 1 + random.nextInt(3) : 0; cuts > 0; cuts--) {
            int length = (int) (random.nextDouble() * (divisible ? bytes.length - from : 0));
            send(ByteBuffer.wrap(bytes, from, length));
            from += length;
        }
        send(ByteBuffer.wrap(bytes, from, bytes.length - from));
    }

    private void send(ByteBuffer piece) {
        travel(() -> {
            if (piece.hasRemaining()) {
                arrived.add(piece);
            }
        });
    }

    /** Ends it behind the bytes that are on their way. */
    void finish(End how) {
        travel(() -> end = how);
    }

    /** Ends it now. What is on its way is lost. */
    void cut() {
        end = End.RESET;
        heldUp.clear();
        scheduler.after(0, () -> onReadable.run());
        scheduler.after(0, () -> onWritable.run());
    }

    /** Runs the task when a packet sent now would arrive. */
    void afterDelay(Runnable task) {
        scheduler.after(wiring.delayNanos(random), task);
    }

    private void travel(Runnable arrival) {
        lastArrivalNanos = Math.max(lastArrivalNanos, scheduler.nanos() + wiring.delayNanos(random));
        scheduler.at(lastArrivalNanos, () -> arrive(arrival));
    }

    private void arrive(Runnable arrival) {
        if (silent) {
            heldUp.add(arrival);
        } else if (end == End.NOT_YET) {
            arrival.run();
            onReadable.run();
        }
    }

    void setSilent(boolean value) {
        silent = value;
        while (!silent && !heldUp.isEmpty()) {
            arrive(heldUp.remove());
        }
    }

    boolean hasBytes() {
        return !arrived.isEmpty();
    }

    /** Whether a read would not have to wait. */
    boolean isReadable() {
        return hasBytes() || end != End.NOT_YET;
    }

    /** Whether its end has arrived, even behind unread bytes. */
    boolean isEnding() {
        return end != End.NOT_YET;
    }

    End end() {
        return hasBytes() ? End.NOT_YET : end;
    }

    long totalRead() {
        return totalRead;
    }

    /** Offers what has arrived, piece by piece, until the reader leaves some. Returns how many bytes it took. */
    int read(Consumer<ByteBuffer> reader) {
        int taken = 0;
        for (ByteBuffer piece; (piece = arrived.peek()) != null; arrived.remove()) {
            taken += piece.remaining();
            reader.accept(piece);
            taken -= piece.remaining();
            if (piece.hasRemaining()) {
                break;
            }
        }
        boolean wasFull = room() == 0;
        unread -= taken;
        totalRead += taken;
        if (wasFull && taken > 0) {
            afterDelay(() -> onWritable.run());
        }
        return taken;
    }
}
