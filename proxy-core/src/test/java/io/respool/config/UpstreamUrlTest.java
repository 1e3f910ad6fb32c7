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
            valkey://host/5                     | STANDALONE | false | redis://host:6379/5
            valkeys://host?db=5                 | STANDALONE | true  | rediss://host:6379/5
            unix:///run/a.sock?db=2             | STANDALONE | false | redis+unix:///run/a.sock?db=2
            redis+socket:///a?virtual_host=1    | STANDALONE | false | redis+unix:///a?db=1
            redis://:@host?ssl=True             | STANDALONE | true  | rediss://host:6379
            redis://h?keyPrefix=a&protocol=3    | STANDALONE | false | redis://h:6379
            redis+sentinel://a/main/3           | SENTINEL   | false | redis+sentinel://a:26379/main/3
            redis-sentinel://a/3#main           | SENTINEL   | false | redis+sentinel://a:26379/main/3
            redis-sentinel://a?master_name=m    | SENTINEL   | false | redis+sentinel://a:26379/m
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
            redis://hunter2@host                | default | hunter2
            redis://host?password=hunter2@x     | default | hunter2@x
            redis://app@host?password=hunter2   | app     | hunter2
            redis://h?username=a@b&password=c   | a@b     | c
            unix:///run/sock?password=hunter2   | default | hunter2
            redis://app:@host                   | app     | ''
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
            redis://:hunter2%zz@host            | %25
            redis://:hunter2@host/three         | database
            redis://:hunter2@host/1?db=2        | database twice
            redis://:hunter2@host?password=b    | password twice
            rediss://:hunter2@host?ssl=false    | tls twice
            rediss://:hunter2@h?ssl_ca_certs=f  | ssl_ca_certs is not supported; use upstream-ca
            rediss://:hunter2@h?ssl_keyfile=f   | ssl_keyfile is not supported; use upstream-key
            rediss://:hunter2@h?ssl_ciphers=x   | ssl_ciphers bears on security
            redis://h?sentinelPassword=hunter2  | use sentinel-password
            redis://:hunter2@h?addr=b:1         | addr is not supported
            redis://:hunter2@h?master_name=m    | redis+sentinel://
            rediss://:hunter2@h?ssl_cert_reqs=x | ssl_cert_reqs
            unix:///run/sock?ssl=true           | no TLS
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

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ?timeout=5                                   | FULL
            ?ssl_cert_reqs=required                      | FULL
            ?ssl_cert_reqs=CERT_OPTIONAL                 | FULL
            ?ssl_cert_reqs=none                          | NONE
            ?ssl_cert_reqs=CERT_NONE&ssl_check_hostname=False | NONE
            ?ssl_check_hostname=false                    | CA
            ?verifyPeer=CA                               | CA
            ?skip_verify=true                            | NONE
            /#insecure                                   | NONE
            """)
    void honoursTheLibrariesWaysToLoosenTheCertificateCheck(String options, Verify verify) {
        assertThat(UpstreamUrl.parse("rediss://host" + options).verify()).isEqualTo(verify);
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
