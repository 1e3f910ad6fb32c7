package io.respool.lane;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.command.Command;
import io.respool.config.Settings;
import io.respool.connection.Endpoint;
import io.respool.link.Call;
import io.respool.link.Credentials;
import io.respool.link.Session;
import io.respool.node.Unconnected;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What waits for a data connection that gets no link. */
class DataConnectionTest {
    private final Unconnected pool = new Unconnected(Settings.defaults().with("timeout", "200ms"));
    private final Session session = new Session(Credentials.anonymous(), 0, 2, false);
    private final List<Reply> replies = new ArrayList<>();

    private Lane lane() {
        return pool.node.data(pool.manual.loop).lane(session, Traffic.ORDINARY);
    }

    @Test
    void isRefusedOnceTheTimeoutHasPassed() {
        lane().add(Call.of(Resp.command("PING"), replies::add), 0);
        pool.manual.advance(Duration.ofMillis(190));
        assertThat(replies).isEmpty();
        pool.manual.advance(Duration.ofMillis(60));
        assertThat(replies).singleElement().matches(reply -> reply.isNotSent(NotSent.UNREACHABLE));
    }

    @Test
    void isRefusedAtOnceWhenItsNodeLeaves() {
        lane().add(Call.of(Resp.command("PING"), replies::add), 0);
        pool.node.retire(null, true);
        pool.manual.run();
        assertThat(replies).containsExactly(Endpoint.LEFT);
    }

    @Test
    void sharesNoReplyThatNeedsAFence() {
        for (int traits : new int[] {Command.COALESCES, Command.COALESCES | Command.FENCED}) {
            lane().add(Call.ignoring(Resp.command("GET", "k" + traits)), traits);
            lane().add(Call.ignoring(Resp.command("GET", "k" + traits)), traits);
            assertThat(pool.manual.loop.counters.coalesced).isEqualTo(1);
        }
    }
}
