package io.respool.system.simulation.world;

import java.nio.ByteBuffer;

/** One end of a TCP connection. */
public final class Socket {
    final Pipe in;
    final Pipe out;
    public final int localPort;
    final int remotePort;
    final long openedMillis;

    private final Trace trace;
    private Socket peer;
    private boolean outputShut;
    private boolean closed;
    private boolean broken;

    private Socket(Pipe in, Pipe out, int localPort, int remotePort, long openedMillis, Trace trace) {
        this.openedMillis = openedMillis;
        this.in = in;
        this.out = out;
        this.localPort = localPort;
        this.remotePort = remotePort;
        this.trace = trace;
    }

    /** A new connection, by the end that dials. */
    static Socket connected(Scheduler scheduler, Wiring wiring, int from, int to, Trace trace) {
        Pipe there = new Pipe(scheduler, wiring);
        Pipe back = new Pipe(scheduler, wiring);
        Socket dialer = new Socket(back, there, from, to, scheduler.millis(), trace);
        dialer.peer = new Socket(there, back, to, from, scheduler.millis(), trace);
        dialer.peer.peer = dialer;
        return dialer;
    }

    Socket peer() {
        return peer;
    }

    /** Writes as much as there is room for. */
    void write(ByteBuffer bytes, boolean divisible) {
        byte[] part = new byte[Math.min(bytes.remaining(), out.room())];
        if (part.length > 0) {
            bytes.get(part);
            trace.bytes(localPort, remotePort, part);
            out.write(part, divisible);
        }
    }

    void shutdownOutput() {
        if (!outputShut) {
            outputShut = true;
            out.finish(Pipe.End.FINISHED);
        }
    }

    boolean isOutputShut() {
        return outputShut;
    }

    /** As in TCP, bytes that it has not read, or that come later, are answered with a reset. */
    void close(boolean reset) {
        if (closed) {
            return;
        }
        closed = true;
        trace.note(localPort + " closes its connection to " + remotePort);
        if (reset || in.hasBytes()) {
            out.finish(Pipe.End.RESET);
        } else {
            shutdownOutput();
        }
        out.onWritable = () -> {};
        in.onReadable = () -> {
            if (in.read(late -> late.position(late.limit())) > 0) {
                out.afterDelay(() -> peer.broken = true);
            }
        };
        in.onReadable.run();
    }

    /** Whether a write fails, since the other end has gone. */
    boolean isBroken() {
        return broken || in.end() == Pipe.End.RESET;
    }

    public boolean isClosed() {
        return closed;
    }

    /** Resets both ends at once. */
    public void cut() {
        in.cut();
        out.cut();
    }

    /** While silent, nothing arrives at either end, not even a close. */
    public void setSilent(boolean silent) {
        in.setSilent(silent);
        out.setSilent(silent);
    }

    @Override
    public String toString() {
        return localPort + " to " + remotePort;
    }
}
