package io.respool.connection;

import io.respool.command.Capabilities.Limit;
import io.respool.command.Capability;
import io.respool.config.Settings;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.net.Times;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Watches a node's own count of clients, and lets optional connections open only while the headroom stays free.
 *
 * <p>Other proxies read the same count. Unless there is room for every one of them, each waits for a random time and
 * reads it again before it connects, so that they do not all take the same room. Runs on the home loop; the methods
 * that others call say so.
 */
public final class Headroom {
    private static final long AT_REST_NANOS = TimeUnit.SECONDS.toNanos(30);
    private static final long WITH_OPTIONAL_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final long WHEN_WATCHED_NANOS = TimeUnit.MILLISECONDS.toNanos(700);
    private static final long WHEN_BUSY_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** An older count stops nothing: it is read again before any connection opens. */
    private static final long STALE_NANOS = 2 * WITH_OPTIONAL_NANOS;

    /** With this many places to spare, the count need not be watched closely. */
    private static final int AMPLE = 64;

    /** The spread of the random wait, for each proxy that may want one free place. */
    private static final long SPREAD_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** How long a connection that was let through may be missing from the count. */
    private static final long CONNECTING_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private static final long FULL_NANOS = TimeUnit.SECONDS.toNanos(5);
    private static final long FULL_UNKNOWN_NANOS = TimeUnit.SECONDS.toNanos(60);

    /** A proxy has at least its control connection and one for data. */
    private static final int CONNECTIONS_PER_PROXY = 2;

    private final Endpoint node;
    private final Loop home;
    private final ArrayDeque<Consumer<Boolean>> applicants = new ArrayDeque<>();

    /** The server's count of clients, and its own word on their limit; 0 if not known. */
    private volatile long clients;

    private volatile long statedLimit;

    private volatile boolean evicts;
    private final Deadline full;
    private final Deadline busy;
    private volatile long strandedNanos;
    private volatile long readNanos;
    private boolean polling;

    Headroom(Endpoint node, Loop home) {
        this.node = node;
        this.home = home;
        full = new Deadline(home);
        readNanos = home.nanos() - AT_REST_NANOS;
        busy = new Deadline(home);
        strandedNanos = readNanos;
    }

    /** The most clients that the server takes; 0 if it is not known. Any thread may call this. */
    public long limit() {
        long configured =
                node.upstreams.settings().get(Settings.UPSTREAM_MAX_CLIENTS).orElse(0);
        long stated = statedLimit > 0
                ? statedLimit
                : node.control().capabilities().limit(Limit.MAX_CLIENTS).orElse(0);
        if (configured == 0 || stated == 0) {
            return configured + stated;
        }
        return Math.min(configured, stated);
    }

    /** The server's count of clients when last read; 0 if it is not known. Any thread may call this. */
    public long clients() {
        return clients;
    }

    /** Whether optional connections should close. Any thread may call this. */
    public boolean isShort() {
        return free() < 0;
    }

    /** Whether, going by the last count, another may open. Any thread may call this. */
    public boolean hasRoom() {
        return free() > 0;
    }

    /** How many more clients the server takes before the headroom is touched; negative too while the budget is full. */
    private long free() {
        long limit = limit();
        if (full.isPending() || node.budget.isFull()) {
            return -1;
        }
        if (limit == 0) {
            return Integer.MAX_VALUE;
        }
        // Without the server's count, the proxy can count only its own.
        long counted = clients == 0 ? node.budget.total() : home.nanos() - readNanos < STALE_NANOS ? clients : 0;
        int reserve = node.upstreams.settings().get(Settings.HEADROOM).of((int) limit);
        return limit - reserve - counted;
    }

    /** Notes that optional connections are wanted or carry traffic. Any thread may call this. */
    public void busy() {
        busy.set(WHEN_BUSY_NANOS);
    }

    /** Notes that a loop has no healthy data connection, and no place for another. Any thread may call this. */
    public void stranded(long now) {
        strandedNanos = now;
    }

    /** Any thread may call this. */
    public boolean wasStrandedSince(long nanos) {
        return strandedNanos - nanos >= 0;
    }

    /** The server has turned a connection away for being full. Any thread may call this. */
    void rejected() {
        full.set(isUncounted() || limit() == 0 ? FULL_UNKNOWN_NANOS : FULL_NANOS);
    }

    /** Answers on that loop whether an optional connection may open now. Any thread may call this. */
    public void admit(Loop loop, Consumer<Boolean> answer) {
        home.execute(() -> {
            applicants.add(admitted -> loop.execute(() -> answer.accept(admitted)));
            if (applicants.size() == 1) {
                consider();
            }
        });
    }

    private void consider() {
        read("clients", () -> {
            long rivals = clients / CONNECTIONS_PER_PROXY;
            long free = free();
            if (free <= 0 || free >= rivals) {
                decide();
            } else {
                long spread = Math.min(SPREAD_NANOS * rivals / free, Times.ADMISSION);
                home.after(home.platform.random().nextLong(spread), () -> read("clients", this::decide));
            }
        });
    }

    private void decide() {
        boolean admitted = hasRoom();
        applicants.element().accept(admitted);
        home.after(admitted ? CONNECTING_NANOS + 2 * node.roundTripNanos() : 0, () -> {
            applicants.remove();
            if (!applicants.isEmpty()) {
                consider();
            }
        });
    }

    /** Call it while the control connection is free. */
    public void tick(long now, boolean hasOptional) {
        long age = now - readNanos;
        boolean urgent = busy.isPending() && age > WHEN_BUSY_NANOS && free() < AMPLE + clients / 2;
        if (!polling && (urgent || age > (hasOptional ? WITH_OPTIONAL_NANOS : AT_REST_NANOS))) {
            polling = true;
            read(urgent ? "clients" : "default", () -> polling = false);
        }
    }

    /** Whether the server refuses writes once it reaches its maxmemory. Any thread may call this. */
    boolean canFillUp() {
        return !evicts
                && node.control().capabilities().limit(Limit.MAX_MEMORY_BYTES).orElse(0) > 0;
    }

    /** Reads the count and the memory now, unless that has just been done. */
    public void lookCloser() {
        if (!polling && home.nanos() - readNanos > WHEN_WATCHED_NANOS) {
            polling = true;
            read("default", () -> polling = false);
        }
    }

    private boolean isUncounted() {
        return node.control().capabilities().lacks(Capability.INFO);
    }

    private void read(String section, Runnable done) {
        if (isUncounted()) {
            readNanos = home.nanos();

            home.execute(done);
            return;
        }
        node.control().send(Resp.command("INFO", section), info -> {
            readNanos = home.nanos();
            if (!info.isError()) {
                take(info);
            }

            done.run();
        });
    }

    private void take(Reply info) {
        clients = number(info, "connected_clients") + number(info, "cluster_connections");
        statedLimit = number(info, "maxclients");
        if (number(info, "used_memory") > 0) {
            long most = number(info, "maxmemory");
            evicts = !info.infoField("maxmemory_policy").equals("noeviction");
            node.health.setOutOfMemory(!evicts && most > 0 && number(info, "used_memory") >= most);
        }
    }

    private static long number(Reply info, String field) {
        Long value = Resp.integerOrNull(info.infoField(field));
        return value == null ? 0 : value;
    }
}
