package io.respool.net;

import io.netty.channel.IoEventLoop;
import io.netty.channel.IoEventLoopGroup;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SingleThreadIoEventLoop;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.Ticker;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Netty's event loop, with a step at the end of each turn. At light load a turn serves one request, and an ordinary task for
 * that step would have Netty read the clock six more times in each.
 */
abstract class TurnLoop extends SingleThreadIoEventLoop implements Turns {
    private final IoHandlerContext context = new IoHandlerContext() {
        /** A timer that is due needs no look, since the wait for it ends at once. */
        @Override
        public boolean canBlock() {
            return lastStep == null && !hasTasks();
        }

        @Override
        public long delayNanos(long currentTimeNanos) {
            return TurnLoop.this.delayNanos(currentTimeNanos);
        }

        @Override
        public long deadlineNanos() {
            return TurnLoop.this.deadlineNanos();
        }
    };

    private @Nullable Runnable lastStep;

    private TurnLoop(IoEventLoopGroup group, Executor threads, IoHandlerFactory handlers) {
        super(group, threads, handlers);
    }

    /** That many of them, on threads of that name. */
    static IoEventLoopGroup group(int size, String name, IoHandlerFactory handler, Ticker clock) {
        return new MultiThreadIoEventLoopGroup(size, new DefaultThreadFactory(name), handler) {
            @Override
            protected IoEventLoop newChild(Executor threads, IoHandlerFactory handlers, Object... unused) {
                // Netty's constructor asks for the clock, before a field could be set.
                return new TurnLoop(this, threads, handlers) {
                    @Override
                    public Ticker ticker() {
                        return clock;
                    }
                };
            }
        };
    }

    @Override
    public void endTurnWith(Runnable step) {
        lastStep = step;
    }

    @Override
    protected int runIo() {
        return ioHandler().run(context);
    }

    @Override
    protected void afterRunningAllTasks() {
        super.afterRunningAllTasks();
        Runnable step = lastStep;
        if (step != null) {
            lastStep = null;
            step.run();
        }
    }
}
