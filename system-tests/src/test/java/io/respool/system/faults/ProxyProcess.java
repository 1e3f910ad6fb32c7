package io.respool.system.faults;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.ChildProxy;
import io.respool.testkit.Io;
import io.respool.testkit.RespClient;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A proxy in a JVM of its own with the flags that ship, so that its memory and descriptors can be read and limited. */
public final class ProxyProcess implements AutoCloseable {
    private final Path log = Io.get(() -> Files.createTempFile("respool", ".log"));
    private final Process process;
    private final int port;

    /** Starts one on those settings, written {@code name=value}. */
    ProxyProcess(String upstream, String... settings) {
        this(List.of(), List.of(), upstream, settings);
    }

    /** As above, through a command that ends by running its arguments, and with more flags for the JVM. */
    public ProxyProcess(List<String> wrapper, List<String> flags, String upstream, String... settings) {
        List<String> command = new ArrayList<>(wrapper);
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.add("@" + Path.of("..", "conf", "jvm.options"));
        command.add("-Dio.netty.customResourceLeakDetector=io.netty.util.LeakPresenceDetector");
        command.addAll(flags);
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), ChildProxy.class.getName(), upstream));
        command.addAll(List.of(settings));
        process = Io.get(new ProcessBuilder(command).redirectError(log.toFile())::start);
        String line = Io.get(process.inputReader(UTF_8)::readLine);
        assertThat(line).as(this::log).isNotNull();
        port = Integer.parseInt(line);
    }

    public int port() {
        return port;
    }

    RespClient connect() {
        return RespClient.connect(port);
    }

    Footprint footprint() {
        return new Footprint(process.toHandle());
    }

    String log() {
        return Io.get(() -> Files.readString(log));
    }

    /** Has the child check its gauges and buffers, and stop. */
    @Override
    public void close() {
        try {
            Io.run(process.getOutputStream()::close);
            assertThat(Io.get(() -> process.waitFor(60, TimeUnit.SECONDS)) ? process.exitValue() : -1)
                    .as(this::log)
                    .isZero();
        } finally {
            process.destroyForcibly();
            System.err.print(log());
            Io.run(() -> Files.delete(log));
        }
    }
}
