package io.respool.server.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.LoggerContext;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Instant;
import java.time.OffsetDateTime;
import org.junit.jupiter.api.Test;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

class LoggingTest {
    private static final String NAME = "用户\"\nERROR forged";

    private static String logged(String format) {
        PrintStream original = System.err;
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        System.setErr(new PrintStream(bytes, true, UTF_8));
        try {
            Logging.use("info", format);
            Logger log = LoggerFactory.getLogger("io.respool.test");
            log.atInfo().addKeyValue("pool", "cache").addKeyValue("name", NAME).log("closed a client");
            log.debug("too fine");
            LoggerFactory.getLogger("library").info("not ours");
            log.warn("plain");
            return bytes.toString(UTF_8);
        } finally {
            System.setErr(original);
            new Logging().configure((LoggerContext) LoggerFactory.getILoggerFactory());
            Logging.use("info", "text");
        }
    }

    @Test
    void textIsOneLineAnEventWithItsPairsAtTheEnd() {
        assertThat(logged("text").lines().map(line -> line.split(" ", 2)[1]))
                .containsExactly("INFO closed a client pool=cache name=用户\" ERROR forged", "WARN plain");
    }

    @Test
    void jsonIsOneObjectALineWithItsPairsAsFields() throws IOException {
        String log = logged("json");
        JsonNode first = new ObjectMapper().readTree(log.lines().findFirst().orElseThrow());

        assertThat(log).hasLineCount(2);
        assertThat(first.get("level").asText()).isEqualTo("INFO");
        assertThat(first.get("message").asText()).isEqualTo("closed a client");
        assertThat(first.get("pool").asText()).isEqualTo("cache");
        assertThat(first.get("name").asText()).isEqualTo(NAME);
        assertThat(OffsetDateTime.parse(first.get("time").asText()).toInstant()).isBefore(Instant.now());
    }
}
