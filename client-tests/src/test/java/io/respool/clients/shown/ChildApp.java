package io.respool.clients.shown;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Io;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Apps in another language. The program is given the mode and the port. For each line of its input, {@code read} or a
 * round's number, it does that round and prints {@code ok}.
 */
final class ChildApp implements App {
    private final Path log;
    private final Process process;

    /** Runs the command in a folder under src/test. */
    ChildApp(Target target, Path logs, String directory, String... command) {
        List<String> words = new ArrayList<>(List.of(command));
        words.addAll(List.of(target.mode(), "" + target.port()));
        log = Io.get(() -> Files.createTempFile(logs, directory, ".log"));
        process = Io.get(new ProcessBuilder(words)
                .directory(Path.of("src/test", directory).toFile())
                .redirectError(log.toFile())::start);
    }

    @Override
    public void work(int round) throws IOException {
        ask("" + round);
    }

    @Override
    public void read() throws IOException {
        ask("read");
    }

    private void ask(String line) throws IOException {
        process.outputWriter(UTF_8).append(line).append('\n').flush();
        assertThat(process.inputReader(UTF_8).readLine())
                .as(() -> Io.get(() -> Files.readString(log)))
                .isEqualTo("ok");
    }

    @Override
    public void close() {
        process.destroyForcibly();
    }
}
