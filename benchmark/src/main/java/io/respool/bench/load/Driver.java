package io.respool.bench.load;

import io.respool.bench.contender.Deployment;
import io.respool.bench.measure.Sample;
import java.time.Duration;

/** Puts a load on a deployment. Both methods throw {@code RunFailure} at the first error or wrong reply. */
public interface Driver {
    /** All targets are warmed at once, so each is given no more clients than this. */
    int WARM_UP_CLIENTS = 2_000;

    /** Runs the load unmeasured, with its clients leaving and coming back so that those paths are warm too. */
    void warmUp(Deployment deployment, Duration time);

    /** Runs the load, and measures about that much of it once all its clients are under way. */
    Sample measure(Deployment deployment, Duration time);
}
