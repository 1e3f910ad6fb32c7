package io.respool.bench.measure;

import java.util.List;
import java.util.Optional;

/** The processes that a load runs on. */
public interface Subject {
    /** Empty where clients go straight to Redis. */
    List<Long> proxyPids();

    List<Long> redisPids();

    /** The sum over all nodes of a numeric field of INFO. */
    long redisInfo(String section, String field);

    Optional<Profiler> profiler();
}
