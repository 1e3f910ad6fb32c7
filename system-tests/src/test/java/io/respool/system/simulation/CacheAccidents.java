package io.respool.system.simulation;

import io.respool.system.faults.history.Harm.Effect;
import java.util.List;

/** What turns a pool's read cache off for a while. Its clients must not notice. */
record CacheAccidents(PoolRun pool, Operator operator, Dice dice) {
    static List<String> drawSettings(Dice dice) {
        String size = "cache-size=" + dice.oneOf("1mb", "1mb", "16kb");
        // No client that must see the latest write reads a warm key.
        return dice.oneIn(4)
                ? List.of("cache-keys=*:warm:*", "cache-staleness=100ms", size)
                : List.of("cache-keys=" + dice.oneOf("*:hot:*", "*:hot:*", "open:*", "open:{0}:*,*:hot:*"), size);
    }

    void turnOff() {
        pool.settings().stream()
                .filter(setting -> setting.startsWith("cache-keys="))
                .findFirst()
                .ifPresent(keys -> {
                    reloadWith("cache-keys=");
                    pool.sleep(dice.between(0, 400));
                    reloadWith(keys);
                });
    }

    private void reloadWith(String setting) {
        pool.set(setting);
        pool.harm(operator::reload, Effect.ABORT);
    }

    /** Only the cache needs these commands. */
    void withdrawRight() {
        String command = dice.oneOf("touch", "touch", "getrange");
        setRight("-" + command);
        pool.sleep(dice.between(200, 1500));
        setRight("+" + command);
    }

    private void setRight(String rule) {
        pool.servers.nodes.forEach(node -> pool.servers.ask(node, "ACL", "SETUSER", Deployment.PROXY_USER, rule));
    }
}
