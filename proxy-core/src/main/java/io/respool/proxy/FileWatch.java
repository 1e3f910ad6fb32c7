package io.respool.proxy;

import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;
import org.slf4j.spi.LoggingEventBuilder;

/**
 * Notices changes to files that belong together, such as a certificate and its key. It compares their content, which
 * also sees a swapped symbolic link and works on any file system. Each watch has a thread, so that one that waits for
 * its Redis delays no other.
 */
final class FileWatch {
    private static final Logger LOG = LoggerFactory.getLogger(FileWatch.class);
    private static final long POLL_MILLIS = 500;
    private static final int POLLS_PER_RETRY = 4;
    private static final int LARGEST_FILE = 4 << 20;

    private final Settings settings;
    private final List<Setting<Optional<Path>>> files;
    private final CountDownLatch stopped = new CountDownLatch(1);
    private List<ByteBuffer> inUse;

    /** Takes the files' present content as that in use, so make it before they are read for use. */
    FileWatch(Settings settings, List<Setting<Optional<Path>>> candidates) {
        this.settings = settings;
        files = candidates.stream()
                .filter(file -> settings.get(file).isPresent())
                .toList();
        inUse = read();
    }

    /** @param apply puts the files to use, or throws {@link ConfigException}; it is then tried again now and then */
    void start(Consumer<FileWatch> apply) {
        if (!files.isEmpty()) {
            Thread thread = new Thread(() -> watch(apply), "respool-files");
            thread.setDaemon(true);
            thread.start();
        }
    }

    void stop() {
        stopped.countDown();
    }

    boolean isStopped() {
        return stopped.getCount() == 0;
    }

    private void watch(Consumer<FileWatch> apply) {
        List<ByteBuffer> before = inUse;
        try {
            // A change must stand for one poll, so that a file is not used half written.
            for (long polls = 0; !stopped.await(POLL_MILLIS, TimeUnit.MILLISECONDS); ) {
                List<ByteBuffer> now = read();
                polls = now.equals(before) ? polls + 1 : 0;
                before = now;
                if (!now.equals(inUse) && polls % POLLS_PER_RETRY == 1 && use(apply, polls == 1)) {
                    inUse = now;
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private boolean use(Consumer<FileWatch> apply, boolean firstTry) {
        try {
            apply.accept(this);
        } catch (ConfigException e) {
            if (firstTry) {
                line(Level.ERROR)
                        .log("a changed file is refused, and the old content stays in use: {}", e.getMessage());
            }
            return false;
        }
        String names = files.stream().map(Setting::name).collect(Collectors.joining(", "));
        line(Level.INFO).log("read changed files: {}", names);
        return true;
    }

    private LoggingEventBuilder line(Level level) {
        LoggingEventBuilder line = LOG.atLevel(level);
        return files.get(0).perPool() ? line.addKeyValue("pool", settings.poolName()) : line;
    }

    private List<ByteBuffer> read() {
        return files.stream()
                .map(file -> ByteBuffer.wrap(content(settings.get(file).orElseThrow())))
                .toList();
    }

    /** A file that cannot be read counts as empty. Opening a pipe could block. */
    private static byte[] content(Path path) {
        try (InputStream in = Files.isRegularFile(path) ? Files.newInputStream(path) : InputStream.nullInputStream()) {
            return in.readNBytes(LARGEST_FILE);
        } catch (IOException e) {
            return new byte[0];
        }
    }
}
