package io.respool.bench.load;

import io.respool.bench.contender.Deployment;
import io.respool.bench.contender.Setup;
import io.respool.bench.generator.Session;
import io.respool.bench.generator.Traffic;
import io.respool.bench.measure.Figure;
import io.respool.bench.measure.Sample;
import io.respool.bench.measure.Window;
import java.time.Duration;
import java.util.function.IntFunction;
import org.HdrHistogram.Histogram;

/**
 * Traffic from the benchmark's own generator.
 *
 * @param leadIn how long the traffic runs before it is measured
 * @param leastRequests a window stays open until it has seen this many, which matters where one takes a second
 * @param leastTime and for this long
 */
record Generated(Traffic warmUp, Traffic traffic, Duration leadIn, int leastRequests, Duration leastTime)
        implements Driver {
    private static final Duration LEAD_IN = Duration.ofMillis(300);
    private static final int WARM_UP_SESSIONS = 3;

    static Generated of(Traffic traffic) {
        return new Generated(traffic, traffic, LEAD_IN, 4, Duration.ZERO);
    }

    /** Traffic for a given number of clients, measured with a crowd, each of which is served ten times or so. */
    static Generated crowd(IntFunction<Traffic> traffic) {
        return new Generated(
                traffic.apply(WARM_UP_CLIENTS), traffic.apply(Setup.CROWD), LEAD_IN, 10 * Setup.CROWD, Duration.ZERO);
    }

    /** For traffic that makes no requests: time to settle, and a window that takes in slow periodic work. */
    Generated idle() {
        return new Generated(warmUp, traffic, Duration.ofMillis(1500), 0, Duration.ofSeconds(3));
    }

    Generated fromTheFirstRequest() {
        return new Generated(warmUp, traffic, Duration.ZERO, leastRequests, leastTime);
    }

    @Override
    public void warmUp(Deployment deployment, Duration time) {
        long end = System.nanoTime() + time.toNanos();
        do {
            try (Session session = new Session(deployment.site().listen())) {
                warmUp.start(session);
                session.runFor(time.dividedBy(WARM_UP_SESSIONS));
                session.finish();
            }
        } while (System.nanoTime() - end < 0);
    }

    @Override
    public Sample measure(Deployment deployment, Duration time) {
        try (Session session = new Session(deployment.site().listen())) {
            traffic.start(session);
            session.runFor(leadIn);
            // Where requests are few and slow, the window must open and close just as one is answered.
            int next = Math.min(1, leastRequests);
            session.awaitAnswered(session.answered() + next);
            Window window = new Window(deployment, session::answered);
            long enough = session.answered() + leastRequests;
            session.takeLatencies();
            session.runFor(time.compareTo(leastTime) > 0 ? time : leastTime);
            session.awaitAnswered(Math.max(enough, session.answered() + next));
            Histogram latencies = session.takeLatencies();
            window.end();
            session.finish();
            return sample(window, latencies);
        }
    }

    static Sample sample(Window window, Histogram latencyNanos) {
        return window.sample()
                .put(Figure.P50, (double) latencyNanos.getValueAtPercentile(50) / 1e3)
                .put(Figure.P99, (double) latencyNanos.getValueAtPercentile(99) / 1e3);
    }
}
