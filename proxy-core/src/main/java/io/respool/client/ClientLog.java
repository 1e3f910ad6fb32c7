package io.respool.client;

import io.respool.feature.Peer;
import io.respool.local.ClientInfo;
import io.respool.metrics.CloseReason;
import io.respool.net.RepeatLog;
import io.respool.resp.Resp;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.spi.LoggingEventBuilder;

/** One line for each client that a pool closes, and for each failed login. Past 20 lines of one reason in half a minute, they are only counted. Thread-safe. */
final class ClientLog {
    private static final Logger LOG = LoggerFactory.getLogger("io.respool");
    private static final int LINES_PER_PERIOD = 20;
    private static final String LOGIN_FAILED = "login_failed";

    private final RepeatLog limit;

    ClientLog(RepeatLog limit) {
        this.limit = limit;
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

    private boolean admit(String reason) {
        return limit.admit(
                "client " + reason, LINES_PER_PERIOD, "a line about a client was left out, with reason " + reason);
    }
}
