package io.respool.system.simulation.world;

import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** The ports of one simulated host. No real network is behind them. */
public final class Network {
    /** Ports from here on are those that connections come from. */
    private static final int FIRST_FREE_PORT = 20_000;

    private final Scheduler scheduler;
    private final Trace trace;
    private final Map<Integer, Consumer<Socket>> listeners = new HashMap<>();
    private int nextPort = FIRST_FREE_PORT;

    Network(Scheduler scheduler, Trace trace) {
        this.scheduler = scheduler;
        this.trace = trace;
    }

    /** Says whether the port was free. */
    boolean listen(int port, Consumer<Socket> acceptor) {
        return listeners.putIfAbsent(port, acceptor) == null;
    }

    void unlisten(int port) {
        listeners.remove(port);
    }

    /** Null if nothing listens there. */
    Socket connect(int port, Wiring wiring, String who) {
        Consumer<Socket> acceptor = listeners.get(port);
        if (acceptor == null) {
            return null;
        }
        trace.note(who + " connects from " + nextPort + " to " + port);
        Socket socket = Socket.connected(scheduler, wiring, nextPort++, port, trace);
        acceptor.accept(socket.peer());
        return socket;
    }
}
