package io.respool.bench.measure;

/** One column of the report. */
public enum Figure {
    THROUGHPUT("Requests/s", Better.HIGHER),
    P50("p50 µs", Better.LOWER),
    P99("p99 µs", Better.LOWER),
    PROXY_CPU("Proxy CPU µs", Better.LOWER),
    REDIS_CPU("Redis CPU µs", Better.LOWER),
    PROXY_BUSY("Proxy, % of a core", Better.LOWER),
    REDIS_BUSY("Redis, % of a core", Better.LOWER),
    REDIS_COMMANDS("Redis commands per request", Better.LOWER),
    MEMORY("Resident MB", Better.LOWER),
    CONNECTIONS("Redis connections", Better.LOWER),
    CONNECTS("Connects to Redis per request", Better.LOWER),
    START("Start to ready, ms", Better.LOWER),
    START_IN_JVMS("As a multiple of `java -version`", Better.LOWER),
    COMPILER_SHARE("JIT, % of proxy CPU", Better.LOWER);

    private enum Better {
        HIGHER,
        LOWER
    }

    private final String title;
    private final Better better;

    Figure(String title, Better better) {
        this.title = title;
        this.better = better;
    }

    public String title() {
        return title;
    }

    /** How many times better one value is than another: above 1 is a win, whichever way the figure runs. */
    public double advantage(double ours, double theirs) {
        return better == Better.HIGHER ? ours / theirs : theirs / ours;
    }
}
