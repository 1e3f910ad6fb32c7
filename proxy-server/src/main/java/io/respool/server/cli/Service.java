package io.respool.server.cli;

import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.Scope;
import io.respool.server.admin.AdminServer;
import io.respool.server.settings.Sources;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The running program: a proxy, its admin endpoint and the signals that steer them. */
final class Service implements AutoCloseable {
    private final Logger log = LoggerFactory.getLogger(Service.class);
    private final AtomicBoolean stopping = new AtomicBoolean();
    private final Sources sources;
    private final Sources.Loaded first;
    private final Proxy proxy;
    private final AdminServer admin;
    private boolean fromFile;

    private Service(Sources sources, Sources.Loaded loaded) {
        this.sources = sources;
        first = loaded;
        fromFile = loaded.fromFile();
        proxy = Proxy.start(loaded.settings());
        try {
            // Before /readyz can answer, so that whoever has seen it may send a signal.
            Signals.on("TERM", this::stop);
            Signals.on("INT", this::stop);
            Signals.on("HUP", this::reloadOnSignal);
            admin = new AdminServer(proxy, this::reload);
        } catch (RuntimeException e) {
            proxy.close();
            throw e;
        }
        proxy.pools().values().forEach(this::announce);
        loaded.shadowed().forEach(line -> log.info("{}", line));
    }

    private void announce(Scope pool) {
        log.atInfo()
                .addKeyValue("pool", pool.settings().poolName())
                .log(
                        "respool {}: clients on {}, admin on {}, Redis at {} with a budget of {}",
                        Main.version(),
                        pool.addresses().stream().map(Address::toString).collect(Collectors.joining(" and ")),
                        admin.address(),
                        pool.settings().get(Settings.UPSTREAM),
                        pool.settings().get(Settings.BUDGET));
    }

    static Service start(Sources sources) {
        Sources.Loaded loaded = sources.load();
        Main.prepare(loaded.logLevel(), loaded.logFormat());
        return new Service(sources, loaded);
    }

    Proxy proxy() {
        return proxy;
    }

    Address adminAddress() {
        return admin.address();
    }

    void awaitStop() {
        HeapShrinker.start();
        proxy.stopped().join();
    }

    /** The first signal drains; an operator who sends a second does not want to wait. */
    private void stop() {
        if (stopping.compareAndSet(false, true)) {
            proxy.drain();
        } else {
            proxy.close();
        }
    }

    private void reloadOnSignal() {
        try {
            reload();
        } catch (ConfigException e) {
            log.debug("A signal has no caller to tell; the refusal is in the log");
        }
    }

    /** Reads every source again, and returns a line that says what changed. */
    private synchronized String reload() {
        try {
            Sources.Loaded next = sources.load();
            if (fromFile && !next.fromFile()) {
                // A failed write leaves such a file, and the defaults are another Redis and no admin-token.
                throw new ConfigException(
                        "the file has no settings; to go back to the defaults, write one of them out");
            }
            if (!next.logLevel().equals(first.logLevel())) {
                throw new ConfigException("log-level: changing it needs a restart");
            }
            if (!next.logFormat().equals(first.logFormat())) {
                throw new ConfigException("log-format: changing it needs a restart");
            }
            Settings before = proxy.settings();
            proxy.reload(next.settings());
            fromFile = next.fromFile();
            proxy.pools().forEach((name, pool) -> {
                if (!before.pools().containsKey(name)) {
                    announce(pool);
                }
            });
            next.shadowed().forEach(line -> log.info("{}", line));
            return "reloaded; changed: " + before.changesTo(proxy.settings())
                    + next.shadowed().stream().map(line -> "; " + line).collect(Collectors.joining());
        } catch (ConfigException e) {
            String refusal = "reload refused, the old settings stay: " + e.getMessage();
            log.error("{}", refusal);
            throw new ConfigException(refusal, e);
        }
    }

    @Override
    public void close() {
        admin.close();
        proxy.close();
    }
}
