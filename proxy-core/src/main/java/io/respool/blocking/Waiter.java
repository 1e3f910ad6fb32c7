package io.respool.blocking;

import io.respool.command.BlockingCommand;
import io.respool.net.Loop;
import io.respool.upstream.Session;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One client's blocking command. After its {@link FirstAttempt}, its state is guarded by the lock of {@link Parking}. */
public final class Waiter {
    /** The client, called on its own loop. It gets one call of {@link #answer} or {@link #lost}, or none once it left. */
    public interface Owner {
        /** Nothing could be had at once, so the waiting has begun. */
        void parked();

        /** Returns false if the client has gone, so that the reply is not delivered. */
        boolean answer(byte[] reply);

        /** An attempt for it may have taken something, but the connection was lost. */
        void lost();
    }

    final Owner owner;
    final Loop loop;
    final Session session;
    final long sinceNanos = System.nanoTime();
    final List<WaitQueue> queues = new ArrayList<>(1);
    BlockingCommand command;
    long order;

    /** Whether a command for it is on its way to Redis. Until that is answered, it can neither time out nor leave. */
    boolean attempting = true;

    boolean parked;
    boolean finished;

    /** Set if its user may run the blocking command but not the twin, which the proxy's own user then runs. */
    boolean twinDenied;

    /** What it is to be answered with if the attempt in flight finds nothing. */
    byte @Nullable [] verdict;

    /** Ends its attempt early, if that is still unsent or a real block. */
    volatile @Nullable Runnable interrupt;

    public Waiter(Owner owner, Loop loop, Session session, BlockingCommand command) {
        this.owner = owner;
        this.loop = loop;
        this.session = session;
        this.command = command;
    }

    /** Whether what was taken from those keys for the other would do for this one too. */
    boolean canTakeFor(Waiter other, List<String> keys) {
        return session.protocol() == other.session.protocol()
                && (keys.size() == 1 || command.keys().equals(keys))
                && Arrays.equals(command.twin(keys), other.command.twin(keys));
    }
}
