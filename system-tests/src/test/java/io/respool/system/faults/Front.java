package io.respool.system.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.TestedProxy;
import io.respool.stats.Snapshot;
import io.respool.system.Rig;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * A proxy in this JVM before any upstream URL, for servers that a {@link Rig} cannot own. Closing it closes the clients
 * that it made, and checks that the budget held, and all that {@link TestedProxy} checks.
 */
public final class Front implements AutoCloseable {
    private final TestedProxy proxy;
    private final Queue<RespClient> clients = new ConcurrentLinkedQueue<>();
    private boolean endsInOutage;

    private Front(Settings settings) {
        proxy = TestedProxy.start(settings);
    }

    /** Starts a proxy and waits until it is ready. Settings are written {@code name=value}. */
    public static Front start(String upstream, String... settings) {
        Front front = startUnready(upstream, settings);
        if (!front.proxy.awaitReady(Duration.ofSeconds(20))) {
            Snapshot now = front.snapshot();
            front.proxy.closeAmidWork();
            throw new AssertionError(
                    "the proxy did not become ready: " + now.upstream().nodes());
        }
        return front;
    }

    public static Front startUnready(String upstream, String... settings) {
        return new Front(Rig.settings(upstream, settings));
    }

    public TestedProxy proxy() {
        return proxy;
    }

    public Snapshot snapshot() {
        return proxy.snapshot();
    }

    public int port() {
        return proxy.addresses().get(0).port();
    }

    public int budget() {
        return proxy.settings().get(Settings.BUDGET);
    }

    /** A new client, which has first run these commands without error. */
    public RespClient connect(String... commands) {
        RespClient client = RespClient.connect(port());
        clients.add(client);
        for (String command : commands) {
            client.ok((Object[]) command.split(" ", -1));
        }
        return client;
    }

    /** Waits until a new client's command succeeds, as it does once the proxy has recovered. */
    public void awaitService(Object... command) {
        Rig.eventually(() -> {
            try (RespClient client = RespClient.connect(port())) {
                client.ok(command);
            } catch (UncheckedIOException closed) {
                throw new AssertionError("the client was closed", closed);
            }
        });
    }

    public void awaitUnready() {
        Rig.eventually(() -> assertThat(proxy.isReady()).as("ready").isFalse());
    }

    /** Waits until exactly that many clients are parked. */
    public void awaitBlocked(int count) {
        Rig.eventually(() -> assertThat(snapshot().clients().byState()).containsEntry("blocked", count));
    }

    /** Says that the test ends while a server is down or the settings are wrong, so that the proxy cannot come to rest. */
    public void endsInOutage() {
        endsInOutage = true;
    }

    @Override
    public void close() {
        try {
            clients.forEach(RespClient::close);
            Rig.eventually(() -> Rig.assertIdle(snapshot()));
            assertThat(snapshot().upstream().peak()).as("peak").isLessThanOrEqualTo(budget());
        } finally {
            if (endsInOutage) {
                proxy.closeAmidWork();
            } else {
                proxy.close();
            }
        }
    }
}
