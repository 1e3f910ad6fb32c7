package io.respool.system.auth;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.system.Features;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** The ACL in the manual is enough for every feature. */
class MinimalAclTest {
    @Test
    void theDocumentedRightsSuffice() throws IOException {
        String documented = Files.readAllLines(Path.of("../docs/operations.md")).stream()
                .filter(line -> line.startsWith("ACL SETUSER respool on "))
                .findFirst()
                .orElseThrow();
        try (RedisServer redis = RedisServer.start("--client-output-buffer-limit", "pubsub", "0", "0", "0")) {
            String acl =
                    redis.isAtLeast(7, 0) ? documented : documented.replaceAll(" \\+(ssubscribe|sunsubscribe)", "");
            redis.admin().ok(Twins.words(acl));
            redis.admin().pipeline("ACL SETUSER app on >p ~* &* +@all", "ACL SETUSER default off");
            String url = redis.url("respool", "PASSWORD");
            assertThat(Proxy.check(Rig.settings(url)))
                    .isNotEmpty()
                    .allMatch(finding -> finding.level() == Finding.Level.OK);
            try (Rig rig = Rig.before(redis, "upstream=" + url)) {
                rig.connect("AUTH app p", "MONITOR");
                Features.exercise(rig, "AUTH app p");
                assertThat(rig.admin().ok("ACL", "LOG").items())
                        .as("denials")
                        .noneMatch(entry -> entry.map().get("username").text().equals("respool"));
            }
        }
    }
}
