package io.respool.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Setting;
import io.respool.config.Settings;
import io.respool.server.settings.Sources;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The manual and the example file against the declared settings. */
class ManualTest {
    private static final Path EXAMPLE = Program.ROOT.resolve("conf/respool.yml");

    private static Settings load(Path file) {
        return Sources.of(Map.of("RESPOOL_CONFIG", file.toString()), List.of())
                .load()
                .settings();
    }

    private static List<MatchResult> lines(Path file, String regex) throws IOException {
        return Pattern.compile(regex, Pattern.MULTILINE)
                .matcher(Files.readString(file))
                .results()
                .toList();
    }

    @Test
    void theManualHasARowForEachSettingAndNoOther() throws IOException {
        assertThat(lines(Program.ROOT.resolve("docs/configuration.md"), "^\\| `[a-z-]+` (\\|[^|\n]+){3}"))
                .map(MatchResult::group)
                .containsExactlyElementsOf(Sources.declared().stream()
                        .map(setting -> "| `%s` | %s | %s | %s "
                                .formatted(
                                        setting.name(),
                                        setting.label(),
                                        setting.defaultText().isEmpty() ? "none" : "`" + setting.defaultText() + "`",
                                        setting.reloadable() ? "reload" : "restart"))
                        .toList());
    }

    @Test
    void theExampleShowsEachSettingWithItsDefault() throws IOException {
        List<MatchResult> shown = lines(EXAMPLE, "^#?([a-z-]+): (.*)$");
        assertThat(shown)
                .map(line -> line.group(1))
                .containsExactlyElementsOf(
                        Sources.declared().stream().map(Setting::name).toList());
        for (int i = 0; i < shown.size(); i++) {
            String defaultText = Sources.declared().get(i).defaultText();
            if (!defaultText.isEmpty()) {
                assertThat(shown.get(i).group(2)).as(shown.get(i).group(1)).isEqualTo(defaultText);
            }
        }
        assertThat(load(EXAMPLE).get(Settings.BUDGET))
                .isEqualTo(Settings.defaults().get(Settings.BUDGET));
    }

    @Test
    void theExampleLoadsWithEveryLineUncommented(@TempDir Path folder) throws IOException {
        String all = Files.readString(EXAMPLE).replaceAll("(?m)^#(?=[a-z])", "").replace("redis://", "rediss://");
        Settings settings = load(Files.writeString(folder.resolve("all.yml"), all));
        assertThat(settings.get(Settings.USER_MAX_CLIENTS)).containsEntry("*", 5000);
    }
}
