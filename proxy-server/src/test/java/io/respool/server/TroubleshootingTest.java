package io.respool.server;

import static io.respool.server.Program.ROOT;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.metrics.CloseReason;
import io.respool.stats.Health;
import io.respool.testkit.Io;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The troubleshooting page against the code. */
class TroubleshootingTest {
    /** The code spans in one column of the table under that heading. */
    private static List<String> spans(String heading, int column) throws IOException {
        return Files.readString(ROOT.resolve("docs/troubleshooting.md"))
                .replaceFirst("(?s).*\n## " + heading + "\n(.*?)(\n## .*|$)", "$1")
                .lines()
                .filter(line -> line.startsWith("| "))
                .flatMap(row -> Pattern.compile("`(.+?)`")
                        .matcher(row.split("\\|", -1)[column])
                        .results())
                .map(span -> span.group(1))
                .toList();
    }

    @Test
    void listsEveryCloseReasonAndEveryProblem() throws IOException {
        assertThat(spans("Why a client was closed", 1))
                .containsExactlyInAnyOrderElementsOf(Arrays.stream(CloseReason.values())
                        .map(CloseReason::label)
                        .toList());
        assertThat(spans("Problems that the dashboard shows", 2))
                .containsExactlyInAnyOrderElementsOf(Arrays.stream(Health.Reason.values())
                        .map(Health.Reason::label)
                        .toList());
    }

    private static String source() throws IOException {
        try (Stream<Path> files = Files.walk(ROOT.resolve("proxy-core/src/main/java"))) {
            return files.filter(Files::isRegularFile)
                    .map(file -> Io.get(() -> Files.readString(file)))
                    .collect(Collectors.joining())
                    .replaceAll("\"\\s*\\+ \"", "");
        }
    }

    private static List<String> quotedErrors() throws IOException {
        return spans("Error texts", 1).stream()
                .map(text -> text.replace(" …", ""))
                .toList();
    }

    @Test
    void quotesOnlyErrorTextsThatTheProxyHas() throws IOException {
        assertThat(quotedErrors()).isNotEmpty().allMatch(source()::contains);
    }

    /** It finds the errors whose text begins with a literal in the statement that makes them. */
    @Test
    void quotesEveryErrorOfTheProxysOwn() throws IOException {
        List<String> quoted = quotedErrors();
        assertThat(Pattern.compile(
                                "(?:\\.ownError|\\.own|\\.notSent|\\.refuseAndClose)\\(\\s*(?:[\\w.]+,\\s*)?((?=\")(?:[^\";]++|\"[^\"]*\")*)")
                        .matcher(source())
                        .results()
                        .map(found -> found.group(1)))
                .hasSizeGreaterThan(25)
                .allMatch(statement -> quoted.stream().anyMatch(statement::contains));
    }
}
