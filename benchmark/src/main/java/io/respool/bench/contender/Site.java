package io.respool.bench.contender;

import io.respool.bench.generator.Endpoint;
import io.respool.testkit.Certificates;
import io.respool.testkit.Io;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** All that a proxy's configuration is made from. */
public record Site(
        Setup setup,
        Endpoint listen,
        Endpoint redis,
        int adminPort,
        Certificates.@Nullable Identity identity,
        Path folder) {

    /** Writes a file for the proxy, and returns its path. */
    String write(String name, String text) {
        return Io.get(() -> Files.writeString(folder.resolve(name), text)).toString();
    }
}
