package io.respool.bench.load;

import io.respool.bench.contender.Child;
import io.respool.bench.contender.Deployment;
import io.respool.bench.measure.Figure;
import io.respool.bench.measure.Sample;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** Loads on a proxy that is started afresh for each round. */
record Cold(Driver driver) implements Driver {
    /** The time from launching the proxy to its first answer, beside that of a bare JVM on the same core. */
    static final Driver START_TIME = new Driver() {
        @Override
        public void warmUp(Deployment deployment, Duration time) {
            // The deployment's first start has filled the page cache, and there is nothing else to warm.
        }

        @Override
        public Sample measure(Deployment deployment, Duration time) {
            if (deployment.proxyPids().isEmpty()) {
                return new Sample();
            }
            long since = System.nanoTime();
            String java =
                    Path.of(System.getProperty("java.home"), "bin", "java").toString();
            try (Child bare = deployment.pinned(List.of(java, "-version"))) {
                bare.finish(Duration.ofMinutes(1));
            }
            double bareNanos = (double) (System.nanoTime() - since);
            double nanos = (double) deployment.restartProxy().toNanos();
            return new Sample().put(Figure.START, nanos / 1e6).put(Figure.START_IN_JVMS, nanos / bareNanos);
        }
    };

    /** Warms the generator and Redis, which live on. */
    @Override
    public void warmUp(Deployment deployment, Duration time) {
        driver.warmUp(deployment, time.dividedBy(4));
    }

    @Override
    public Sample measure(Deployment deployment, Duration time) {
        deployment.restartProxy();
        return driver.measure(deployment, Duration.ofSeconds(1));
    }
}
