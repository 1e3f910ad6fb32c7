package io.respool.bench.measure;

import io.respool.bench.measure.Procfs.CpuTime;
import java.util.function.LongSupplier;

/** The measured part of a run: the same readings of the proxy and of Redis at its two ends, whatever drives the load. */
public final class Window {
    private final Subject subject;
    private final LongSupplier answered;
    private final Reading start;
    private Reading end;
    private long connections;
    private long residentKilobytes;

    private record Reading(long connects, long commands, long answered, CpuTime proxy, CpuTime redis, long nanos) {}

    /** Opens the window, given the driver's running count of answered requests. */
    public Window(Subject subject, LongSupplier answered) {
        this.subject = subject;
        this.answered = answered;
        subject.profiler().ifPresent(Profiler::start);
        start = read();
        end = start;
    }

    /** Ends the window, while the load's clients are still connected. */
    public void end() {
        end = read();
        // Each node has one connection that is the benchmark's own.
        connections = subject.redisInfo("clients", "connected_clients")
                - subject.redisPids().size();
        residentKilobytes = subject.proxyPids().stream()
                .mapToLong(pid -> Procfs.number(pid + "/status", "VmRSS:"))
                .sum();
        subject.profiler().ifPresent(Profiler::stop);
    }

    public Sample sample() {
        return sample((double) (end.answered - start.answered));
    }

    /** For a driver that keeps no running count, but knows how many requests each of Redis's commands stands for. */
    public Sample sampleByCommands(double requestsPerCommand) {
        return sample((double) (end.commands - start.commands) * requestsPerCommand);
    }

    private Sample sample(double requests) {
        double nanos = (double) (end.nanos - start.nanos);
        double redis = (double) end.redis.nanosSince(start.redis, thread -> true);
        Sample sample = new Sample()
                .put(Figure.THROUGHPUT, requests * 1e9 / nanos)
                .put(Figure.REDIS_CPU, redis / 1e3 / requests)
                .put(Figure.REDIS_BUSY, 100 * redis / nanos)
                .put(Figure.REDIS_COMMANDS, (double) (end.commands - start.commands) / requests)
                .put(Figure.CONNECTS, (double) (end.connects - start.connects) / requests)
                .put(Figure.CONNECTIONS, (double) connections);
        if (!subject.proxyPids().isEmpty()) {
            double proxy = (double) end.proxy.nanosSince(start.proxy, thread -> true);
            double compiler = (double) end.proxy.nanosSince(start.proxy, thread -> thread.contains("CompilerThre"));
            sample.put(Figure.PROXY_CPU, proxy / 1e3 / requests)
                    .put(Figure.PROXY_BUSY, 100 * proxy / nanos)
                    .put(Figure.COMPILER_SHARE, 100 * compiler / proxy)
                    .put(Figure.MEMORY, residentKilobytes / 1024.0);
        }
        subject.profiler().ifPresent(profiler -> profiler.count(requests));
        return sample;
    }

    /** A busy Redis may take long to answer, so it is asked first. */
    private Reading read() {
        return new Reading(
                subject.redisInfo("stats", "total_connections_received"),
                subject.redisInfo("stats", "total_commands_processed"),
                answered.getAsLong(),
                CpuTime.of(subject.proxyPids()),
                CpuTime.of(subject.redisPids()),
                System.nanoTime());
    }
}
