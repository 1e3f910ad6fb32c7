package io.respool.proxy;

import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.net.Tls;
import java.util.List;
import java.util.function.Supplier;

/** One pool's settings with the files that they name read, ready to be applied, and the watches on those files. */
record PoolConfig(Settings settings, Tls tls, FileWatch passwordWatch, FileWatch certificateWatch) {
    /** Throws {@link ConfigException}, naming the pool, if a file is unusable. */
    static PoolConfig read(Settings settings) {
        FileWatch password = new FileWatch(settings, List.of(Settings.UPSTREAM_PASSWORD_FILE));
        FileWatch certificates = new FileWatch(
                settings,
                List.of(
                        Settings.TLS_CERT,
                        Settings.TLS_KEY,
                        Settings.TLS_CLIENT_CA,
                        Settings.UPSTREAM_CA,
                        Settings.UPSTREAM_CERT,
                        Settings.UPSTREAM_KEY));
        return new PoolConfig(readPassword(settings), readCertificates(settings), password, certificates);
    }

    static Settings readPassword(Settings settings) {
        return naming(settings, settings::withPasswordFromFile);
    }

    static Tls readCertificates(Settings settings) {
        return naming(settings, () -> Tls.load(settings));
    }

    private static <T> T naming(Settings settings, Supplier<T> read) {
        try {
            return read.get();
        } catch (ConfigException e) {
            throw new ConfigException(settings.aboutPool(String.valueOf(e.getMessage())), e);
        }
    }

    void stopWatching() {
        passwordWatch.stop();
        certificateWatch.stop();
    }
}
