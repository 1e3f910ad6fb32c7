package io.respool.system.simulation;

import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.faults.history.Role;
import io.respool.system.faults.history.Servers;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Changes of who may connect, and of how much they may do. */
record AccessAccidents(PoolRun pool, Operator operator, Dice dice) {
    /** It leads to the same servers as 127.0.0.1. */
    static final String OTHER_HOST = "127.0.0.2";

    private static final Effect[] TURNED_AWAY = {
        Effect.CLOSE, Effect.REFUSAL, Effect.WRITES_WAIT, Effect.READS_WAIT, Effect.ABORT, Effect.REORDERING
    };

    private static final String KEY = Role.key(0, "access");

    private int millis() {
        return dice.between(100, dice.oneOf(500, 2500));
    }

    /** Has that setting win over the pool's own for a while. */
    private void override(String setting, Runnable meanwhile) {
        pool.note(setting);
        pool.settings().add(setting);
        operator.reload();
        meanwhile.run();
        pool.settings().remove(pool.settings().lastIndexOf(setting));
        operator.reload();
    }

    /** Redis has such limits too, and applies them to direct clients. */
    void lowerLimit() {
        String setting = dice.oneOf(
                "max-clients=3",
                "user-max-clients=" + dice.oneOf("limited=1", "*=2"),
                "idle-timeout=" + dice.oneOf("100ms", "1s"),
                "client-input-limit=4kb",
                "client-output-limit=4kb",
                "subscriber-output-limit=4kb",
                "wait-timeout=0s",
                "deny=" + dice.oneOf("rpush", "get,eval", "watch,client|tracking"));
        pool.harm(() -> override(setting, () -> pool.sleep(millis())), TURNED_AWAY);
    }

    void slowUsers() {
        pool.harm(
                () -> override("user-max-rate=*=" + dice.oneOf(200, 1000), () -> pool.sleep(millis())),
                Effect.WRITES_WAIT,
                Effect.READS_WAIT,
                Effect.ABORT,
                Effect.REORDERING);
    }

    /** Redis takes no further connection, or hardly any. */
    void fillPlaces() {
        pool.harm(
                () -> {
                    try (RespClient admin = pool.servers.logIn(pool.servers.primary)) {
                        int clients = Integer.parseInt(admin.info("clients").get("connected_clients"));
                        admin.ok("CONFIG", "SET", "maxclients", Math.max(1, clients + dice.between(-2, 2)));
                        // The talk keeps Redis's idle timeout from closing the only way back.
                        for (int left = millis(); left > 0; left -= 100) {
                            pool.sleep(100);
                            admin.ok("PING");
                        }
                        admin.ok("CONFIG", "SET", "maxclients", 1000);
                    }
                },
                TURNED_AWAY);
    }

    /** The proxy's user gets a second password, and the upstream URL has that one for a while. */
    void rotatePassword() {
        Deployment servers = pool.servers;
        servers.nodes.forEach(node -> servers.ask(node, "ACL", "SETUSER", Deployment.PROXY_USER, ">rotated"));
        pool.harm(
                () -> override(
                        "upstream=" + servers.url().replace(Servers.PASSWORD, "rotated"), () -> pool.sleep(millis())),
                Effect.ABORT);
    }

    /** The upstream URL names the same servers by another address for a while. */
    void changeAddress() {
        pool.incarnations += 2;
        String url = pool.url().replace("127.0.0.1", OTHER_HOST);
        pool.strangerUntilMillis = pool.servers.isCluster() ? Long.MAX_VALUE : 0;
        pool.harm(() -> override("upstream=" + url, () -> pool.sleep(millis())), TURNED_AWAY);
        pool.strangerUntilMillis = Math.min(pool.strangerUntilMillis, pool.now() + 1000);
    }

    /** Redis refuses the proxy's own login, as it would that of a direct client with those credentials. */
    void disableProxyUser() {
        Deployment servers = pool.servers;
        pool.harm(
                () -> {
                    servers.ask(servers.primary, "ACL", "SETUSER", Deployment.PROXY_USER, "off");
                    if (dice.oneIn(2)) {
                        servers.ask(servers.primary, "CLIENT", "KILL", "USER", Deployment.PROXY_USER);
                    }
                    pool.sleep(millis());
                    servers.ask(servers.primary, "ACL", "SETUSER", Deployment.PROXY_USER, "on");
                },
                Effect.values());
    }

    /** An open Redis wants a password for a while. Those who gave none are closed or refused, as documented. */
    void requirePassword() {
        // With token-logins, a user's clients share its newest password, and are refused for a moment if that one ends.
        if (!pool.plan.oddity().name.equals(Oddity.OPEN) || pool.settings().contains("token-logins=true")) {
            return;
        }
        Runnable steps = () -> {
            Runnable guests = pool.host.start(3, number -> visitAsGuest());
            pool.sleep(50);
            pool.servers.ask(pool.servers.primary, "ACL", "SETUSER", "default", ">" + Servers.PASSWORD);
            pool.sleep(millis());
            visitAsGuest();
            pool.servers.ask(pool.servers.primary, "ACL", "SETUSER", "default", "nopass");
            guests.run();
            // The proxy takes up to two seconds to notice.
            pool.sleep(2000);
        };
        pool.harm(steps, TURNED_AWAY);
    }

    private void visitAsGuest() {
        try (RespClient guest = pool.connect("a guest").timeout(Duration.ofSeconds(100))) {
            guest.pipeline(dice.oneOf("GET " + KEY, "SUBSCRIBE " + KEY, "MULTI", "BLPOP " + KEY + " 2", "SELECT 1"));
            pool.sleep(millis());
            guest.pipeline("PING", "PING");
        } catch (UncheckedIOException closed) {
            pool.note("a guest was closed");
        }
    }

    /** A proxy without credentials first serves a limited user, and then borrows the default user's password. */
    void lendPassword() {
        try (RespClient limited = pool.connect("the first client");
                RespClient second = pool.connect("the second client");
                RespClient full = pool.connect("the first of the default user")) {
            limited.call("GET", KEY);
            List.of(limited, second).forEach(each -> each.ok("AUTH", Servers.LIMITED_USER, Servers.LIMITED_PASSWORD));
            limited.ok("SELECT", 1);
            Stream.of(limited, second, limited).forEach(each -> each.ok("GET", KEY));
            limited.pipeline("WATCH " + KEY, "MULTI", "GET " + KEY, "EXEC", "CLIENT SETNAME first");
            limited.ok("BLPOP", KEY, 0.05);
            second.call("SUBSCRIBE", KEY);
            full.ok("AUTH", "default", Servers.PASSWORD);
            pool.sleep(200);
        }
    }
}
