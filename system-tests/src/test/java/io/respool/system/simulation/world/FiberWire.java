package io.respool.system.simulation.world;

import io.respool.testkit.Wire;
import java.io.IOException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.function.BooleanSupplier;

/** A simulated socket with blocking calls, for a client on a fiber. */
final class FiberWire implements Wire {
    private static final long LONGEST_WRITE_NANOS = 120 * Scheduler.SECOND;

    private final Fibers fibers;
    private final Socket socket;
    private Fibers.Fiber waiting;

    FiberWire(Fibers fibers, Socket socket) {
        this.fibers = fibers;
        this.socket = socket;
        socket.in.onReadable = this::wake;
        socket.out.onWritable = this::wake;
    }

    private void wake() {
        if (waiting != null) {
            waiting.wake();
        }
    }

    private void await(BooleanSupplier condition, long longestNanos) throws IOException {
        if (socket.isClosed()) {
            throw new SocketException("Socket closed");
        }
        waiting = fibers.current();
        boolean inTime = fibers.await(condition, longestNanos);
        waiting = null;
        if (!inTime) {
            throw new SocketTimeoutException();
        }
    }

    @Override
    public int read(byte[] into, int offset, int length, int timeoutMillis) throws IOException {
        await(socket.in::isReadable, timeoutMillis * Scheduler.MILLISECOND);
        if (socket.in.end() == Pipe.End.RESET) {
            throw new SocketException("Connection reset");
        }
        ByteBuffer room = ByteBuffer.wrap(into, offset, length);
        int count = socket.in.read(piece -> Pipe.move(piece, room));
        return count == 0 ? -1 : count;
    }

    @Override
    public void write(byte[] bytes) throws IOException {
        for (ByteBuffer rest = ByteBuffer.wrap(bytes); rest.hasRemaining(); socket.write(rest, true)) {
            await(() -> socket.out.room() > 0 || socket.isBroken(), LONGEST_WRITE_NANOS);
            if (socket.isBroken()) {
                throw new SocketException("Broken pipe");
            }
        }
    }

    @Override
    public void shutdownOutput() {
        socket.shutdownOutput();
    }

    @Override
    public void abort() {
        socket.close(true);
    }

    @Override
    public void close() {
        socket.close(false);
    }
}
