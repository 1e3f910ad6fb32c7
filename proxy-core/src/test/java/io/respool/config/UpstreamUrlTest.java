package io.respool.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.config.UpstreamUrl.Mode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UpstreamUrlTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            redis://host                        | STANDALONE | false | redis://host:6379
            REDISS://host:1/0                   | STANDALONE | true  | rediss://host:1
            redis://[::1]                       | STANDALONE | false | redis://[::1]:6379
            redis+unix:///run/a@b.sock          | STANDALONE | false | redis+unix:///run/a@b.sock
            redis+sentinel://a,b:1/main         | SENTINEL   | false | redis+sentinel://a:26379,b:1/main
            rediss+sentinel://a/main/0          | SENTINEL   | true  | rediss+sentinel://a:26379/main
            redis+cluster://a,[::1]:7000/       | CLUSTER    | false | redis+cluster://a:6379,[::1]:7000
            rediss+cluster://a                  | CLUSTER    | true  | rediss+cluster://a:6379
            """)
    void readsEveryScheme(String text, Mode mode, boolean tls, String printed) {
        UpstreamUrl url = UpstreamUrl.parse(text);

        assertThat(url).hasToString(printed);
        assertThat(url.mode()).isEqualTo(mode);
        assertThat(url.tls()).isEqualTo(tls);
        assertThat(url.user()).isEqualTo("default");
        assertThat(url.password()).isNull();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            redis://:hunter2@host               | default | hunter2
            redis://app:hunter2@host            | app     | hunter2
            redis://a%3Ab:hunter2%25%40@host    | a:b     | hunter2%@
            redis://app:hunter2+@:/?#x@host     | app     | hunter2+@:/?#x
            redis+unix://app:hunter2@/run/sock  | app     | hunter2
            redis+sentinel://:hunter2@a,b/main  | default | hunter2
            """)
    void readsCredentialsAndNeverPrintsThem(String text, String user, String password) {
        UpstreamUrl url = UpstreamUrl.parse(text);

        assertThat(url.user()).isEqualTo(user);
        assertThat(url.password()).isEqualTo(new Secret(password));
        assertThat(url + " " + url.password()).doesNotContain("hunter2");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            :hunter2@host:6379                  | redis://
            http://:hunter2@host                | redis://
            rediss+unix://:hunter2@/run/sock    | redis://
            redis://hunter2@host:6379           | user:password@
            redis://:hunter2%zz@host            | %25
            redis://:hunter2@host?ssl=true      | no options
            redis://host?password=hunter2       | no options
            redis://:hunter2@host/3             | SELECT
            redis+sentinel://:hunter2@a/main/3  | SELECT
            redis://:hunter2@host:0             | 1 to 65535
            redis://:hunter2@                   | host:port
            redis://app:hunter2                 | host:port
            redis+cluster://:hunter2@a,         | host:port
            redis://:hunter2@a,b                | redis+cluster://
            redis+sentinel://:hunter2@a         | name is missing
            redis+unix://:hunter2@relative      | absolute path
            """)
    void namesTheMistakeWithoutThePassword(String text, String hint) {
        assertThatThrownBy(() -> UpstreamUrl.parse(text))
                .isInstanceOf(ConfigException.class)
                .hasMessageContaining(hint)
                .hasMessageNotContaining("hunter2")
                .hasNoCause();
    }

    @Test
    void credentialsDoNotMakeServersDifferentButTlsAndPortsDo() {
        UpstreamUrl url = UpstreamUrl.parse("redis://:old@host");

        assertThat(url.sameServers(UpstreamUrl.parse("redis://app:new@host:6379")))
                .isTrue();
        assertThat(url.sameServers(UpstreamUrl.parse("rediss://:old@host"))).isFalse();
        assertThat(url.sameServers(UpstreamUrl.parse("redis://:old@host:6380"))).isFalse();
    }
}
