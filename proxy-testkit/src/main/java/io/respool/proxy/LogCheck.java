package io.respool.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.respool.testkit.Io;
import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.opentest4j.TestAbortedException;

/**
 * Keeps the log of each failed test in target/failed-tests, and fails a test whose log shows an exception that nothing
 * handled. That covers those that only Netty or the JVM caught, which the proxy cannot count.
 */
public final class LogCheck implements BeforeAllCallback, BeforeEachCallback, AfterEachCallback, AfterAllCallback {
    /** The tag of a test class that provokes internal errors. */
    public static final String PROVOKES = "provokes-internal-errors";

    private static final Pattern UNHANDLED = Pattern.compile("ERROR.*internal error"
            + "|An exception was thrown by io.respool|A task raised an exception. Task: io.respool"
            + "|Exception in thread \"respool|Unexpected exception (from an event executor|in the selector loop)");

    private static final ExtensionContext.Namespace STORE = ExtensionContext.Namespace.create(LogCheck.class);

    /** Standard error as it was, and what has been written to it since. */
    private record Tap(PrintStream original, ByteArrayOutputStream copy) {}

    /** The lines of a proxy's log that show an exception that nothing handled. */
    public static List<String> unhandled(String log) {
        return log.lines().filter(UNHANDLED.asPredicate()).toList();
    }

    @Override
    public void beforeAll(ExtensionContext context) {
        beforeEach(context);
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        Tap tap = new Tap(System.err, new ByteArrayOutputStream());
        context.getStore(STORE).put(context.getUniqueId(), tap);
        OutputStream both = new OutputStream() {
            @Override
            public void write(int one) {
                write(new byte[] {(byte) one}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int from, int length) {
                tap.copy.write(bytes, from, length);
                tap.original.write(bytes, from, length);
            }
        };
        System.setErr(new PrintStream(both, true, UTF_8));
    }

    @Override
    public void afterEach(ExtensionContext context) {
        Tap tap = context.getStore(STORE).remove(context.getUniqueId(), Tap.class);
        System.setErr(tap.original);
        String log = tap.copy.toString(UTF_8);
        List<String> unhandled = context.getTags().contains(PROVOKES) ? List.of() : unhandled(log);
        boolean failed = context.getExecutionException()
                .filter(thrown -> !(thrown instanceof TestAbortedException))
                .isPresent();
        if (failed || !unhandled.isEmpty()) {
            keep(context, log);
        }
        if (!unhandled.isEmpty()) {
            throw new AssertionError(
                    "the log shows " + unhandled.size() + " unhandled exceptions: " + unhandled.get(0));
        }
    }

    /** A proxy that the whole class shares starts and stops outside its tests. */
    @Override
    public void afterAll(ExtensionContext context) {
        afterEach(context);
    }

    private static void keep(ExtensionContext context, String log) {
        String name = context.getRequiredTestClass().getSimpleName()
                + context.getTestMethod().map(method -> "." + method.getName()).orElse("");
        Io.run(() -> {
            Path folder = Files.createDirectories(Path.of("target", "failed-tests"));
            Files.writeString(Files.createTempFile(folder, name + "-", ".log"), context.getDisplayName() + "\n" + log);
        });
    }
}
