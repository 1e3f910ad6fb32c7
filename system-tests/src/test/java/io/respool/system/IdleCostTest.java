package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Io;
import io.respool.testkit.Provider;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What an idle proxy sends, for plans that are billed by the command. The proxies of one test idle side by side. */
class IdleCostTest {
    /** One check may begin just inside the time that is measured. */
    private static final int ONE_CHECK = 8;

    private record Case(String name, Hosted hosted, int perSecond) {}

    private static Hosted withClients(Hosted hosted, String... commands) {
        hosted.admin().ok(Twins.words("ACL SETUSER app on >pw allkeys +@all"));
        if (hosted.rig().redis().isAtLeast(6, 2)) {
            hosted.admin().ok("ACL", "SETUSER", "app", "allchannels");
        }
        for (int i = 0; i < 20; i++) {
            RespClient client = hosted.connect();
            for (String command : commands) {
                client.ok(Twins.words(command.replace("#", "" + i)));
            }
        }
        return hosted;
    }

    private static Hosted withWaiter(Hosted hosted) {
        hosted.connect().send("BLPOP", "jobs", 0);
        hosted.rig().awaitBlocked(1);
        return hosted;
    }

    @Test
    void oneCommandASecondAndOneForEachLoginAndTwoForAWaiter() {
        List<Case> cases = new ArrayList<>();
        try {
            cases.add(new Case("no client", Hosted.by(Provider.UPSTASH, "budget=8"), 1));
            cases.add(new Case("no client, barest", Hosted.by(Provider.BAREST, "budget=8"), 1));
            cases.add(new Case("guests", withClients(Hosted.by(Provider.ELASTICACHE), "PING"), 2));
            cases.add(new Case(
                    "subscribers, no ACL", withClients(Hosted.by(Provider.AIVEN), "AUTH app pw", "SUBSCRIBE c#"), 2));
            cases.add(new Case("a waiter", withWaiter(Hosted.by(Provider.ELASTICACHE)), 4));
            cases.add(new Case("a waiter, no tracking", withWaiter(Hosted.by(Provider.MEMORYSTORE)), 4));
            // Checks are quicker for a moment after a command.
            Io.run(() -> Thread.sleep(2_500));
            long start = System.nanoTime();
            List<Long> before = cases.stream()
                    .map(each -> each.hosted().server().commands())
                    .toList();
            Io.run(() -> Thread.sleep(8_000));
            for (int i = 0; i < cases.size(); i++) {
                Case each = cases.get(i);
                long sent = each.hosted().server().commands() - before.get(i);
                double seconds = (System.nanoTime() - start) / 1e9;
                assertThat((double) sent)
                        .as(each.name())
                        .isLessThanOrEqualTo(each.perSecond() * seconds + (each.perSecond() > 1 ? ONE_CHECK : 1));
            }
        } finally {
            cases.forEach(each -> each.hosted().close());
        }
    }

    @Test
    void aShortIdleTimeoutClosesNoConnection() {
        try (Hosted hosted = Hosted.with(RedisServer.start(), Quirk.without("none"))) {
            RespClient client = hosted.connect("CONFIG SET timeout 1", "SET k v");
            long connections = hosted.rig().redis().stat("total_connections_received");
            for (int i = 0; i < 7; i++) {
                Io.run(() -> Thread.sleep(500));
                assertThat(hosted.rig().redis().stat("total_connections_received"))
                        .isEqualTo(connections);
            }
            client.ok("GET", "k");
        }
    }
}
