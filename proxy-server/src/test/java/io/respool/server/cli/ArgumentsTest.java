package io.respool.server.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.config.ConfigException;
import io.respool.config.Secret;
import io.respool.config.Settings;
import io.respool.server.cli.Arguments.Action;
import io.respool.server.settings.Sources;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ArgumentsTest {
    private static Settings settings(String line) {
        return Sources.of(Map.of(), Arguments.parse(line.split(" ")).flags())
                .load()
                .settings();
    }

    @ParameterizedTest
    @CsvSource({"--budget 5,SERVE", "check --budget 5,CHECK", "--budget=5 demo,DEMO", "check -h,HELP", "-V,VERSION"})
    void findsTheAction(String line, Action action) {
        assertThat(Arguments.parse(line.split(" ")).action()).isEqualTo(action);
    }

    @Test
    void listsAddUpAndOtherwiseTheLastFlagWins() {
        Settings settings = settings("--allow debug,module --budget 5 --allow=failover --budget=6");
        assertThat(settings.get(Settings.ALLOW)).containsExactly("debug", "module", "failover");
        assertThat(settings.get(Settings.BUDGET)).isEqualTo(6);
    }

    @Test
    void aSwitchNeedsNoValue() {
        Settings settings = settings("--proxy-protocol --protected-mode=false --coalesce-reads no");
        assertThat(settings.get(Settings.PROXY_PROTOCOL)).isTrue();
        assertThat(settings.get(Settings.PROTECTED_MODE)).isFalse();
        assertThat(settings.get(Settings.COALESCE_READS)).isFalse();
        assertThat(settings("--proxy-protocol").get(Settings.PROXY_PROTOCOL)).isTrue();
    }

    @ParameterizedTest
    @ValueSource(strings = {"@pom.xml", "${user.home}", "a=b,c", "\"q\"", "-xyz", "demo"})
    void takesAValueLiterally(String token) {
        assertThat(settings("--admin-token " + token).get(Settings.ADMIN_TOKEN)).contains(new Secret(token));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --budgte 5                                 | unknown flag --budgte; the nearest is --budget
            --admin-tokn=hunter2                       | unknown flag --admin-tokn; the nearest is --admin-token
            --admin-tokn hunter2                       | unknown flag --admin-tokn; the nearest is --admin-token
            --budget 5 hunter2                         | argument 3 is not check, demo or a --flag
            -ahunter2                                  | argument 1 is not check, demo or a --flag
            --budget                                   | --budget: expected N after it
            --budget --upstream=redis://:hunter2@host  | --budget: expected N after it
            --budget 3                                 | --budget: expected a whole number from 4
            --upstream redis://hunter2@a,b             | --upstream: several hosts need
            --workers 9                                | budget: 9 workers need a budget of at least 12
            """)
    void aMistakeIsOneLineWithNoSecret(String line, String message) {
        assertThatThrownBy(() -> settings(line))
                .isInstanceOf(ConfigException.class)
                .hasMessageStartingWith(message)
                .hasMessageNotContainingAny("hunter2", "\n");
    }

    @Test
    void helpListsEverySetting() {
        String help = Arguments.help();
        Sources.declared().forEach(setting -> assertThat(help).containsPattern("--" + setting.name() + "\\[?="));
    }
}
