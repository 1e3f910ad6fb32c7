package io.respool.system.faults.trial;

import io.respool.config.Settings;
import io.respool.system.faults.history.Host;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The program behind {@code bin/soak seeds}: one {@link Trial} after another, with a trace of each that fails. */
public final class Seeds {
    private Seeds() {}

    /** Takes a duration and the first seed. Runs at least one, and exits with 1 if any failed. */
    public static void main(String[] arguments) {
        Duration duration = Settings.TIMEOUT.parser().apply(arguments[0]);
        long first = Long.parseLong(arguments[1]);
        Host host = new RealHost();
        List<Long> failed = new ArrayList<>();
        long operations = 0;
        long seed = first;
        do {
            Trial.Verdict verdict = Trial.of(seed);
            operations += verdict.operations();
            if (verdict.isClean()) {
                System.out.printf("seed %d: ok, %d operations%n", seed, verdict.operations());
            } else {
                failed.add(seed);
                System.out.printf("seed %d: FAILED%n%s", seed, verdict);
            }
            seed++;
        } while (host.millis() < duration.toMillis());
        System.out.printf(
                "Seeds %d to %d in %d s, %d operations. Failed: %s%n",
                first, seed - 1, host.millis() / 1000, operations, failed.isEmpty() ? "none" : failed);
        System.exit(failed.isEmpty() ? 0 : 1);
    }
}
