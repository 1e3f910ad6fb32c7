package io.respool.system.auth;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Limits that keep one user from crowding out the rest. */
class UserLimitTest {
    @Test
    void limitsEachUsersClients() {
        try (Rig rig = Rig.start("user-max-clients=small=2", "workers=2")) {
            rig.admin().pipeline("ACL SETUSER small on >p ~* +@all", "ACL SETUSER large on >p ~* +@all");
            RespClient first = rig.connect("AUTH small p", "AUTH small p");
            rig.connect("HELLO 3 AUTH small p");
            assertThat(rig.connect().call("AUTH", "small", "p").raw())
                    .startsWith("-ERR")
                    .contains("user-max-clients");
            IntStream.range(0, 5).forEach(i -> rig.connect("AUTH large p"));
            first.ok("AUTH", "large", "p");
            RespClient next = rig.connect("AUTH small p");
            assertThat(next.ok("ACL", "WHOAMI").text()).isEqualTo("small");
            next.close();
            Rig.eventually(() -> rig.connect("AUTH small p"));
        }
    }

    @Test
    void aLimitOfZeroLetsNoneOfThatUsersClientsIn() {
        try (Rig rig = Rig.start("user-max-clients=banned=0")) {
            rig.admin().pipeline("ACL SETUSER banned on >p ~* +@all");
            assertThat(rig.connect().call("AUTH", "banned", "p").raw()).contains("user-max-clients");
            rig.connect("PING");
            rig.reload("user-max-clients=banned=1,*=0");
            rig.connect("AUTH banned p");
            assertThat(rig.connect().call("PING").raw()).contains("user-max-clients");
        }
    }

    @ParameterizedTest
    @CsvSource({"idle-timeout=1h,INCR n", "user-max-clients=other=5,INCR n", "idle-timeout=1h,AUTH app p;INCR n"})
    void slowsAUserThatConnectsForEachCommand(String setting, String commands) {
        try (Rig rig = Rig.start("user-max-rate=*=50", setting)) {
            rig.admin().pipeline("ACL SETUSER app on >p ~* +@all");
            long start = System.nanoTime();
            for (int i = 0; i < 60; i++) {
                rig.connect(commands.split(";", -1)).close();
            }
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofSeconds(1));
            assertThat(rig.admin().ok("GET", "n").text()).isEqualTo("60");
        }
    }

    /** Asserts a lower bound on time alone, which no slow machine can break. */
    @Test
    void slowsAUserToItsRateWithoutAnError() {
        try (Rig rig = Rig.start("user-max-rate=slow=500", "workers=2")) {
            rig.admin().pipeline("ACL SETUSER slow on >p ~* +@all");
            long start = System.nanoTime();
            Crowd.run(3, index -> {
                RespClient client = rig.connect(index == 0 ? "PING" : "AUTH slow p");
                for (int i = 0; i < (index == 0 ? 1000 : 60); i++) {
                    assertThat(client.sendRaw(Twins.encode("INCR n").repeat(10)).read(10))
                            .noneMatch(Reply::isError);
                }
            });
            // 1,200 commands, of which a second's worth may go in one burst.
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofSeconds(1));
            assertThat(rig.admin().ok("GET", "n").text()).isEqualTo("11200");
        }
    }
}
