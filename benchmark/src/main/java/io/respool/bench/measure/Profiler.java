package io.respool.bench.measure;

import com.sun.tools.attach.AgentInitializationException;
import com.sun.tools.attach.AgentLoadException;
import com.sun.tools.attach.AttachNotSupportedException;
import com.sun.tools.attach.VirtualMachine;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;

/** async-profiler, attached to another JVM and running only inside its measured windows. */
public final class Profiler {
    private final long pid;
    private final Path library;
    private final Path stacks;
    private final Profile profile;

    /** Loads the agent at once, so that no window pays for that. */
    public Profiler(long pid, Path scratch, Profile profile) {
        this.pid = pid;
        this.library = scratch.resolve("libasyncProfiler-" + pid + ".so");
        this.stacks = scratch.resolve("stacks-" + pid);
        this.profile = profile;
        String platform = "aarch64".equals(System.getProperty("os.arch")) ? "linux-arm64" : "linux-x64";
        try (InputStream in = Profiler.class.getResourceAsStream("/" + platform + "/libasyncProfiler.so")) {
            Files.copy(Objects.requireNonNull(in, "async-profiler is not on the class path"), library);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        start();
        command("stop,file=" + stacks);
    }

    void start() {
        command("start," + profile.event().options);
    }

    void stop() {
        command("stop,collapsed,total,file=" + stacks);
        try {
            Files.readAllLines(stacks).forEach(profile::addStack);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    void count(double requests) {
        profile.addRequests(requests);
    }

    private void command(String command) {
        try {
            VirtualMachine jvm = VirtualMachine.attach(Long.toString(pid));
            try {
                jvm.loadAgentPath(library.toString(), command);
            } finally {
                jvm.detach();
            }
        } catch (IOException | AttachNotSupportedException | AgentLoadException | AgentInitializationException e) {
            throw new RunFailure("async-profiler could not " + command + ": " + e.getMessage(), e);
        }
    }
}
