package io.respool.system.simulation;

import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.faults.history.Role;
import io.respool.system.faults.history.Servers;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.function.Consumer;

/** What a rude client does beside the others. It may be closed for that, and may keep Redis busy as it would directly. */
record ClientAccidents(PoolRun pool, Dice dice) {
    private static final String KEY = Role.key(0, "rude");

    /** Half of the wait that the checker allows anyone. */
    private static final int LONG_MILLIS = 1000;

    ClientAccidents(PoolRun pool) {
        this(pool, pool.newDice());
    }

    /** Runs that many clients side by side. */
    private void visit(int count, Consumer<RespClient> steps) {
        Runnable one = () -> {
            try (RespClient client = pool.connect("a rude client").timeout(Duration.ofSeconds(100))) {
                client.call("AUTH", "default", Servers.PASSWORD);
                steps.accept(client);
            } catch (UncheckedIOException closed) {
                pool.note("a rude client was closed");
            }
        };
        pool.harm(() -> pool.host.start(count, number -> one.run()).run(), Effect.BRIEF_WAIT, Effect.ABORT);
    }

    /** It reads the reply late, or never. */
    void askForLargeReply() {
        visit(1, client -> {
            int bytes = dice.between(2_500_000, 4_500_000);
            long onTheWayMillis = pool.toRedis.millisFor(2L * bytes);
            if (onTheWayMillis > LONG_MILLIS) {
                // docs/reliability.md: a large value delays those behind it on its connection.
                pool.harmFor(onTheWayMillis, Effect.WRITES_WAIT);
            }
            String fill = "redis.call('SETRANGE', KEYS[1], ARGV[1], 'v') redis.call('PEXPIRE', KEYS[1], 2000)";
            client.call("EVAL", fill, 1, KEY, bytes);
            client.sendRaw(dice.oneOf(
                            RespClient.encode("GET", KEY),
                            RespClient.encode("GETDEL", KEY),
                            RespClient.encode("EVAL", "return {{err='ERR x'}, redis.call('GET', KEYS[1])}", 1, KEY))
                    + (dice.oneIn(2) ? RespClient.encode("GET", KEY) : ""));
            pool.sleep(dice.oneOf(20, 300, 1500));
            if (!dice.oneIn(3)) {
                client.read();
            }
        });
    }

    /** Several are on their way at once, in pieces, and some are never finished. */
    void sendLargeRequests() {
        visit(dice.between(2, 4), client -> {
            String request =
                    RespClient.encode("SISMEMBER", KEY + ":none", "v".repeat(dice.between(100_000, 1_200_000)));
            int cut = dice.between(1, request.length() - 1);
            client.sendRaw(request.substring(0, cut));
            pool.sleep(dice.oneOf(0, 30, 300));
            if (!dice.oneIn(4)) {
                client.sendRaw(request.substring(cut)).read();
            }
        });
    }

    /** A long pipeline of small commands. */
    void flood() {
        visit(1, client -> {
            int count = dice.between(300, 2000);
            client.sendRaw(
                    RespClient.encode(dice.oneOf("GET", "DEL"), KEY + ":none").repeat(count));
            if (dice.oneIn(3)) {
                client.shutdownOutput();
            }
            client.read(dice.oneOf(1, count, count));
        });
    }
}
