package io.respool.testkit;

import java.io.IOException;
import java.io.UncheckedIOException;

/** Spares tests the checked exceptions of sockets, files and processes. */
public final class Io {
    /** Work with a result. */
    public interface Source<T> {
        T get() throws IOException, InterruptedException;
    }

    /** Work without one. */
    public interface Action {
        void run() throws IOException, InterruptedException;
    }

    private Io() {}

    public static <T> T get(Source<T> source) {
        try {
            return source.get();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException("interrupted", e);
        }
    }

    public static void run(Action action) {
        get(() -> {
            action.run();
            return true;
        });
    }
}
