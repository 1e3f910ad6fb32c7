package io.respool.bench.measure;

/** A target refused a load, answered wrongly or stopped answering. Such a run has no figures. */
public final class RunFailure extends RuntimeException {
    public RunFailure(String reason) {
        super(reason);
    }

    public RunFailure(String reason, Throwable cause) {
        super(reason, cause);
    }
}
