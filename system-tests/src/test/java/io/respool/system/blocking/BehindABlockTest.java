package io.respool.system.blocking;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The time that a client has asked to wait is not counted against what it pipelined behind that. */
class BehindABlockTest {
    @ParameterizedTest
    @ValueSource(strings = {"BLPOP none 1.2", "WAIT 1 1200"})
    void aRequestBehindABlockIsNotListedAsSlow(String block) {
        try (Rig rig = Rig.start("slow-threshold=1s")) {
            RespClient client = rig.connect("RPUSH q job");

            client.pipeline(block, "GET k", "BLPOP q 0");

            assertThat(rig.proxy().views(10).slow()).isEmpty();
        }
    }
}
