package io.respool.proxy;

import io.respool.config.Settings;
import io.respool.net.SystemPlatform;
import io.respool.pool.EventLoops;
import io.respool.pool.Pool;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Checks settings against the servers that they name, all pools at once, without opening a client port. */
final class Check {
    private Check() {}

    static List<Finding> run(Settings settings) {
        settings.validate().withAdminTokenFromFile();
        List<PoolConfig> configs =
                settings.pools().values().stream().map(PoolConfig::read).toList();
        EventLoops loops = new EventLoops(settings, new SystemPlatform());
        List<Pool> pools = configs.stream()
                .map(config -> new Pool(loops, config.settings(), config.tls(), false, List.of()))
                .toList();
        try {
            return pools.stream().map(Check::inspect).toList().stream()
                    .flatMap(findings -> findings.join().stream())
                    .toList();
        } finally {
            pools.stream().map(pool -> pool.stop(Pool.STOP_PATIENCE)).toList().forEach(CompletableFuture::join);
            loops.stop().join();
        }
    }

    private static CompletableFuture<List<Finding>> inspect(Pool pool) {
        Settings settings = pool.settings();
        return Inspection.of(pool).thenApply(found -> {
            List<Finding> findings = new ArrayList<>();
            for (String expired : pool.deployment.upstreams().tls().expired()) {
                findings.add(new Finding(Finding.Level.ERROR, settings.aboutPool(expired)));
            }
            found.forEach(each -> findings.add(new Finding(each.level(), settings.aboutPool(each.message()))));
            return findings;
        });
    }
}
