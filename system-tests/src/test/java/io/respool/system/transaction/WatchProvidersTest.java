package io.respool.system.transaction;

import static io.respool.system.transaction.WatchTest.commit;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Hosted;
import io.respool.system.Rig;
import io.respool.testkit.Provider;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Contended WATCH at the smallest budget, on servers that lack what a virtual watch needs. */
class WatchProvidersTest {
    @ParameterizedTest
    @EnumSource(names = {"AIVEN", "MEMORYSTORE", "ALIBABA_PROXY", "DRAGONFLY", "GARNET"})
    void noUpdateIsLostAndNoConflictMissed(Provider provider) {
        try (Hosted hosted = Hosted.by(provider, Rig.LEAST_BUDGET)) {
            RespClient changed = hosted.connect("SET n 0", "WATCH k");
            hosted.admin().pipeline("SET k v", "DEL k");
            Crowd.run(4, index -> {
                RespClient client = hosted.connect();
                for (int commits = 0; commits < 10; ) {
                    long seen = Long.parseLong(
                            client.pipeline("WATCH n", "GET n").get(1).text());
                    client.pipeline("MULTI", "SET n " + (seen + 1));
                    Reply exec = client.call("EXEC");
                    assertThat(exec.isError()).as("%s", exec).isFalse();
                    commits += exec.isNull() ? 0 : 1;
                }
            });
            assertThat(hosted.admin().ok("GET", "n").text()).isEqualTo("40");
            assertThat(commit(changed).isNull()).isTrue();
        }
    }
}
