package io.respool.client;

import io.respool.feature.Peer;
import io.respool.local.ClientInfo;
import io.respool.metrics.CloseReason;
import io.respool.resp.Resp;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.spi.LoggingEventBuilder;

/** One line for each client that a pool closes, and for each failed login. Past a few lines a second of one reason, they are only counted. Thread-safe. */
final class ClientLog {
    private static final Logger LOG = LoggerFactory.getLogger("io.respool");
    private static final long PERIOD_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final int LINES_PER_PERIOD = 20;
    private static final String LOGIN_FAILED = "login_failed";

    private final Map<String, Integer> counts = new TreeMap<>();

    private long sinceNanos;

    ClientLog(long nowNanos) {
        sinceNanos = nowNanos;
    }

    void closed(Peer client, String user, CloseReason why, String cause) {
        if (admit(why.label())) {
            boolean expected = why == CloseReason.DRAIN || why == CloseReason.IDLE_TIMEOUT;
            describe(expected ? LOG.atInfo() : LOG.atWarn(), client, user, why.label())
                    .log("closed client " + ClientInfo.describe(client) + (cause.isEmpty() ? "" : ": " + cause));
        }
    }

    void refused(String pool, String address, CloseReason why, String cause) {
        if (admit(why.label())) {
            LOG.atWarn()
                    .addKeyValue("pool", pool)
                    .addKeyValue("address", address)
                    .addKeyValue("reason", why.label())
                    .log("refused a client: " + cause);
        }
    }

    void loginFailed(Peer client, String user) {
        if (admit(LOGIN_FAILED)) {
            describe(LOG.atWarn(), client, user, LOGIN_FAILED)
                    .log("refused the login of client " + ClientInfo.describe(client));
        }
    }

    private LoggingEventBuilder describe(LoggingEventBuilder line, Peer client, String user, String reason) {
        return line.addKeyValue("pool", client.deployment().settings().poolName())
                .addKeyValue("address", ClientInfo.address(client))
                .addKeyValue("user", Resp.printable(user))
                .addKeyValue("name", Resp.printable(client.state().name))
                .addKeyValue("reason", reason);
    }

    private synchronized boolean admit(String reason) {
        return counts.merge(reason, 1, Integer::sum) <= LINES_PER_PERIOD;
    }

    /** Prints how many lines were left out, once their period is over. */
    synchronized void tick(String pool, long now) {
        if (now - sinceNanos >= PERIOD_NANOS) {
            sinceNanos = now;
            counts.forEach((reason, count) -> {
                if (count > LINES_PER_PERIOD) {
                    LOG.atWarn()
                            .addKeyValue("pool", pool)
                            .addKeyValue("reason", reason)
                            .log((count - LINES_PER_PERIOD) + " more clients in 10 s, left out of the log");
                }
            });
            counts.clear();
        }
    }
}
