package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The WATCH of a client that may not end it does not stay on a shared link, where it would abort another's transaction. */
class LeftWatchTest {
    @ParameterizedTest
    @ValueSource(strings = {"+@all", "+@all -multi -unwatch"})
    void whenThatClientLeaves(String rightsOfTheProxy) {
        VirtualRig.run(rig -> {
            rig.startRedis(
                    "user default on nopass ~* &* " + rightsOfTheProxy,
                    "user odd on >pw ~* &* +@all -multi -unwatch",
                    "user app on >pw ~* &* +@all");
            rig.startProxy("redis", "budget=4");
            RespClient other = rig.connect("AUTH app pw");
            rig.connect("AUTH odd pw", "WATCH k").close();
            rig.sleep(100);

            other.ok("SET", "k", "changed");
            other.pipeline("MULTI", "INCR n", "EXEC");

            assertThat(other.ok("GET", "n").isNull()).isFalse();
        });
    }
}
