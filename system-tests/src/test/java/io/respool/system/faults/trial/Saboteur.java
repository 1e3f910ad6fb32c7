package io.respool.system.faults.trial;

import io.respool.system.faults.Pause;
import io.respool.system.faults.history.Role;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.FaultyLink.Direction;
import io.respool.testkit.LinkConnection;
import java.time.Duration;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Injects seeded faults into a site. A cut or a silence counts only once its byte has come and it has struck. */
public final class Saboteur {
    enum Fault {
        CUT,
        SILENCE,
        DELAY,
        RESTART,
        SLOT_MOVE
    }

    private static final int FAULTS_PER_RESTART = 140;
    private static final int MOST_SILENCED = 2;

    /** When a silenced connection that nobody has killed is ended, as TCP keepalive would in the end. */
    private static final Duration KEEPALIVE = Duration.ofSeconds(3);

    /** The same for the proxy's end, once Redis has let go of its own. A consumer's pop waits for that if Redis cannot be asked. */
    private static final Duration PROXY_KEEPALIVE = Duration.ofSeconds(10);

    private final Site site;
    private final Random random;
    private final Map<Fault, Integer> struck = new EnumMap<>(Fault.class);
    private final Map<LinkConnection, Fault> armed = new HashMap<>();
    private final Map<LinkConnection, Long> silencedAt = new HashMap<>();

    public Saboteur(Site site, long seed) {
        this.site = site;
        this.random = new Random(seed);
    }

    /** Injects at least that many faults, mends the links, and says how many of each kind struck. */
    public Map<Fault, Integer> inject(int faults) {
        while (total() < faults) {
            Pause.millis(random.nextInt(30));
            survey();
            if (total() / FAULTS_PER_RESTART > struck.getOrDefault(Fault.RESTART, 0)) {
                site.restartOwnerOf(anyKey());
                count(Fault.RESTART);
            } else {
                strike(site.links().get(random.nextInt(site.links().size())));
            }
        }
        site.links().forEach(link -> link.delay(Duration.ZERO));
        armed.keySet().forEach(LinkConnection::cut);
        silencedAt.keySet().forEach(LinkConnection::cut);
        return struck;
    }

    private void strike(FaultyLink link) {
        int choice = random.nextInt(100);
        List<LinkConnection> whole = link.connections().stream()
                .filter(connection -> !connection.isBroken() && !armed.containsKey(connection))
                .toList();
        if (choice < 15) {
            link.delay(Duration.ofMillis(1 + random.nextInt(1 << random.nextInt(6))));
            count(Fault.DELAY);
        } else if (choice < 30) {
            link.delay(Duration.ZERO);
        } else if (choice < 38 && site.isCluster()) {
            site.move(anyKey(), random);
            count(Fault.SLOT_MOVE);
        } else if (!whole.isEmpty()) {
            LinkConnection victim = whole.get(random.nextInt(whole.size()));
            Direction direction = random.nextBoolean() ? Direction.TO_SERVER : Direction.TO_CLIENT;
            int bytes = random.nextInt(1 << random.nextInt(12));
            long silences = open().stream().filter(silencedAt::containsKey).count()
                    + armed.values().stream().filter(Fault.SILENCE::equals).count();
            if (choice >= 88 && silences < MOST_SILENCED) {
                victim.silenceAfter(direction, bytes);
                armed.put(victim, Fault.SILENCE);
            } else {
                victim.cutAfter(direction, bytes);
                armed.put(victim, Fault.CUT);
            }
        }
    }

    private List<LinkConnection> open() {
        return site.links().stream()
                .flatMap(link -> link.connections().stream())
                .toList();
    }

    private void survey() {
        List<LinkConnection> open = open();
        long now = System.nanoTime();
        Map.copyOf(armed).forEach((connection, fault) -> {
            if (connection.isBroken()) {
                count(fault);
                if (connection.isSilenced()) {
                    silencedAt.put(connection, now);
                }
                armed.remove(connection);
            }
        });
        armed.keySet().retainAll(open);
        silencedAt.entrySet().removeIf(silence -> {
            boolean due = now - silence.getValue()
                    > (open.contains(silence.getKey()) ? KEEPALIVE : PROXY_KEEPALIVE).toNanos();
            if (due) {
                silence.getKey().cut();
            }
            return due;
        });
    }

    private String anyKey() {
        return Role.key(random.nextInt(Role.GROUPS), "log");
    }

    private void count(Fault fault) {
        struck.merge(fault, 1, Integer::sum);
    }

    private int total() {
        return struck.values().stream().mapToInt(Integer::intValue).sum();
    }
}
