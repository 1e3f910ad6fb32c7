package io.respool.tracking;

import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.Resp;
import io.respool.tracking.TableShare.Purpose;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** What is known of one server's tracking table: the proxy's keys in it, and whether it is full. Confined to the home loop. */
final class TrackingTable {
    /** The eviction probe is a key that nobody writes, so a report of it is an eviction. Redis evicts low names first. */
    static final String EVICTION_PROBE = "!respool:evicted:";

    /** How long a refusal or an eviction counts as recent, and how often the size of the table may be asked. */
    private static final long CALM_NANOS = TimeUnit.SECONDS.toNanos(5);

    private static final int ARMS_BEFORE_EVICTION_PROBE = 32;

    final ArmedKeys keys;
    private final Loop home;
    private final Map<Purpose, Long> refusedNanos = new ConcurrentHashMap<>();
    private final Deadline eviction;
    private final Deadline counted;
    private int armsWithoutProbe;

    TrackingTable(Loop home, BusyKeys busy) {
        this.home = home;
        keys = new ArmedKeys(busy);
        eviction = new Deadline(home);
        counted = new Deadline(home);
    }

    /** Takes places for the keys, if their share has room. No new key has while Redis is evicting. */
    boolean reserve(TableShare share, Node node, List<String> wanted) {
        Capabilities can = node.control().capabilities();
        ArmedKeys.Allowance allowance = ArmedKeys.Allowance.of(
                share,
                can.limit(Limit.MAX_MEMORY_BYTES).orElse(0),
                can.limit(Limit.TRACKING_TABLE_KEYS).orElse(0));
        boolean evicting = eviction.isPending() && share.purpose() != Purpose.CLIENT;
        boolean room = evicting ? keys.hasAll(wanted) : keys.reserve(share, wanted, allowance);
        if (!room) {
            refusedNanos.put(share.purpose(), home.nanos());
            if (!counted.isPending()) {
                countOrphans(node);
            }
        }
        return room;
    }

    /** The purposes for which a key has lately been refused. Any thread may ask. */
    List<Purpose> full() {
        return refusedNanos.keySet().stream().sorted().toList();
    }

    void tick(long now) {
        if (!refusedNanos.isEmpty()) {
            refusedNanos.values().removeIf(then -> now - then > CALM_NANOS);
        }
    }

    /** Keys that are no longer reported leave the table unseen, so its size is the only sign that they have. */
    void countOrphans(Node node) {
        counted.set(CALM_NANOS);
        if (keys.hasOrphans()) {
            node.control().send(Resp.command("INFO", "stats"), info -> {
                Long total = Resp.integerOrNull(info.infoField("tracking_total_keys"));
                if (total != null) {
                    keys.tableHolds(total);
                }
            });
        }
    }

    /** Counts a read that arms keys, and says whether the eviction probe should follow it. */
    boolean isProbeDue() {
        return ++armsWithoutProbe == ARMS_BEFORE_EVICTION_PROBE;
    }

    void probeNotArmed() {
        armsWithoutProbe = 0;
    }

    /** Notes that Redis has reported the key, and says whether it was armed. */
    boolean reported(String key) {
        if (key.startsWith(EVICTION_PROBE)) {
            probeNotArmed();
            eviction.set(CALM_NANOS);
            return true;
        }
        return keys.reported(key);
    }

    void flushed() {
        keys.flushed();
        refusedNanos.clear();
        probeNotArmed();
    }

    void reportsEnded() {
        keys.reportsEnded();
        probeNotArmed();
    }
}
