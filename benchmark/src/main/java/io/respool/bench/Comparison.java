package io.respool.bench;

import io.respool.bench.contender.Deployment;
import io.respool.bench.contender.Machine;
import io.respool.bench.contender.Target;
import io.respool.bench.load.Load;
import io.respool.bench.measure.Profile;
import io.respool.bench.measure.RunFailure;
import io.respool.bench.measure.Sample;
import io.respool.bench.report.Result;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Runs a load on several targets. Each gets fresh processes. All are warmed up together, which gives a JIT compiler
 * the whole of that time, and are then measured one at a time, in rounds that each start with another.
 */
record Comparison(
        Machine machine, Path scratch, int rounds, Duration warmUp, Duration time, Profile.@Nullable Event event) {

    Result run(Load load, List<Target> targets) {
        List<Entrant> entrants = targets.stream()
                .filter(target -> !load.respoolOnly() || target.role() == Target.Role.RESPOOL)
                .map(target -> new Entrant(target, load))
                .toList();
        try {
            together(entrants, entrant -> entrant.deploy(machine, scratch));
            together(
                    entrants,
                    entrant -> entrant.attempt(running -> load.driver().warmUp(running, warmUp)));
            if (event != null) {
                entrants.forEach(entrant -> entrant.attachProfiler(event));
            }
            List<Entrant> order = new ArrayList<>(entrants);
            for (int round = 0; round < rounds; round++) {
                order.forEach(entrant -> entrant.measure(time));
                Collections.rotate(order, 1);
            }
            return new Result(load, entrants.stream().map(Entrant::row).toList());
        } finally {
            entrants.forEach(Entrant::stop);
        }
    }

    private static void together(List<Entrant> entrants, Consumer<Entrant> step) {
        CompletableFuture.allOf(entrants.stream()
                        .map(entrant -> CompletableFuture.runAsync(
                                () -> step.accept(entrant), task -> new Thread(task).start()))
                        .toArray(CompletableFuture<?>[]::new))
                .join();
    }

    /** A target in the comparison. Its first failure takes it out, with any figures that it had. */
    private static final class Entrant {
        private final Target target;
        private final Load load;
        private final List<Sample> samples = new ArrayList<>();
        private @Nullable Deployment deployment;
        private @Nullable String failure;
        private @Nullable Profile profile;

        Entrant(Target target, Load load) {
            this.target = target;
            this.load = load;
        }

        void deploy(Machine machine, Path scratch) {
            failure = target.obstacle(load.setup()).orElse(null);
            if (failure == null) {
                deployment = new Deployment(target, load.setup(), machine, scratch);
                attempt(running -> {
                    load.preparation().forEach(running::onRedis);
                    running.restartProxy();
                });
            }
        }

        void attachProfiler(Profile.Event event) {
            if (target.role() == Target.Role.RESPOOL) {
                Profile stacks = new Profile(event);
                profile = stacks;
                attempt(running -> running.profileInto(stacks));
            }
        }

        void measure(Duration time) {
            boolean warm = deployment != null;
            attempt(running -> samples.add(load.driver().measure(running, time)));
            // A peer that managed the warm-up's fewer clients may owe its failure to the machine.
            if (warm
                    && failure != null
                    && target.role() == Target.Role.PEER
                    && !Machine.allowsTwoSocketsEach(load.setup())) {
                failure += " (" + Machine.TOO_FEW_FILES + ")";
            }
        }

        void attempt(Consumer<Deployment> step) {
            if (deployment == null) {
                return;
            }
            try {
                step.accept(deployment);
            } catch (RunFailure | UncheckedIOException e) {
                failure = Objects.toString(e.getMessage());

                samples.clear();
                stop();
            }
        }

        void stop() {
            if (deployment != null) {
                deployment.close();
                deployment = null;
            }
        }

        Result.Row row() {
            return new Result.Row(target, Sample.median(samples), failure, profile);
        }
    }
}
