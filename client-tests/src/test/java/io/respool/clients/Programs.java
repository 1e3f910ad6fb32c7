package io.respool.clients;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** What the tests in other languages need. */
public final class Programs {
    /** Debian's Python packages are seen by Debian's interpreter, whatever is first on PATH. */
    public static final String PYTHON = "/usr/bin/python3";

    private static final Path NODE = Path.of("src/test/node");

    private Programs() {}

    /** Installs the locked packages unless they are there. Test classes in other JVMs may be doing the same, or using them. */
    public static synchronized void installNodePackages() throws IOException, InterruptedException {
        Path locked = NODE.resolve("package-lock.json");
        Path installed = NODE.resolve("node_modules/.installed");
        try (FileChannel file = FileChannel.open(
                        Path.of("target/npm.lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
                FileLock lock = file.lock()) {
            if (Files.exists(installed) && Files.mismatch(locked, installed) < 0) {
                return;
            }
            Process npm = new ProcessBuilder(
                            "npm", "ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
                    .directory(NODE.toFile())
                    .redirectErrorStream(true)
                    .start();
            String output = new String(npm.getInputStream().readAllBytes(), UTF_8);
            assertThat(npm.waitFor()).as(output).isZero();
            Files.copy(locked, installed);
        }
    }
}
