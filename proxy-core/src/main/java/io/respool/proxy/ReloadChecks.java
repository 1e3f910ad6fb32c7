package io.respool.proxy;

import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl;
import io.respool.connection.Upstreams;
import io.respool.link.Credentials;
import io.respool.net.Tls;
import io.respool.pool.Pool;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Refuses, with a {@link ConfigException}, changes that would harm a running pool. May wait for its Redis. */
final class ReloadChecks {
    private final Pool pool;
    private final Upstreams upstreams;

    ReloadChecks(Pool pool) {
        this.pool = pool;
        upstreams = pool.deployment.upstreams();
    }

    void check(PoolConfig next) {
        pool.settings().validateReload(next.settings(), upstreams.loops().size());
        checkCertificates(next.settings(), next.tls(), upstreams.tls().expired());
        checkUpstream(next.settings());
    }

    /** One that has expired while in use is let through, or it would block every other change. */
    static void checkCertificates(Settings settings, Tls next, List<String> inUse) {
        for (String expired : next.expired()) {
            if (!inUse.contains(expired)) {
                throw new ConfigException(settings.aboutPool(expired));
            }
        }
    }

    /** A Redis that is paused, away or silent may be about to change, and so is not asked. */
    void checkUpstream(Settings next) {
        if (upstreams.isPaused() || !pool.isConnected()) {
            return;
        }
        UpstreamUrl url = next.get(Settings.UPSTREAM);
        if (url.sameServers(pool.settings().get(Settings.UPSTREAM))) {
            checkLogin(next, Credentials.fromSettings(url.user(), url.password()));
        } else if (url.mode() == UpstreamUrl.Mode.STANDALONE) {
            checkMove(next);
        }
    }

    private void checkLogin(Settings next, Credentials login) {
        byte[] noOp =
                pool.deployment.router().topology().firstPrimary().quirks().noOp();
        if (!login.isAnonymous()
                && !login.sameAs(upstreams.configuredCredentials())
                && ask(login, noOp).isError("WRONGPASS")) {
            String setting = next.get(Settings.UPSTREAM_PASSWORD_FILE).isPresent()
                    ? Settings.UPSTREAM_PASSWORD_FILE.name()
                    : Settings.UPSTREAM.name();
            throw new ConfigException(next.aboutPool(
                    setting + ": Redis refuses this password for the user '" + login + "'; add it there first"));
        }
    }

    /**
     * A primary with a replication backlog has, or lately had, a replica, so the new server is probably a copy of it.
     * The copy lacks whatever the primary has acknowledged since it was promoted.
     */
    private void checkMove(Settings next) {
        Reply info = ask(upstreams.ownCredentials(), Resp.command("INFO", "replication"));
        if (info.infoField("role").equals("master")
                && info.infoField("repl_backlog_active").equals("1")) {
            throw new ConfigException(next.aboutPool("upstream: the Redis in use has been replicated and still takes"
                    + " writes, which its copy would lack; pause every proxy, send it FAILOVER, reload, and resume"));
        }
    }

    private Reply ask(Credentials login, byte[] command) {
        CompletableFuture<Reply> answer = new CompletableFuture<>();
        pool.deployment.router().askAs(login, List.of(command), List.of(), replies -> answer.complete(replies.get(0)));
        long patience = Inspection.patience(pool.settings()).toNanos();
        return pool.platform.await(pool.platform.completeOnTimeout(answer, Reply.LOST, patience));
    }
}
