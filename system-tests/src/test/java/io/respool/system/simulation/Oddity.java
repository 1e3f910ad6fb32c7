package io.respool.system.simulation;

import io.respool.system.faults.history.Habit;
import io.respool.system.simulation.Deployment.Topology;
import io.respool.testkit.Provider;
import io.respool.testkit.Quirk;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;

/** One way in which a pool's servers or settings are unusual, and what its clients and accidents must then leave out. */
final class Oddity {
    static final String OPEN = "open";
    static final String FEW_PLACES = "few-places";

    /** An episode may name it as a need. */
    final String name;

    final List<String> settings = new ArrayList<>();
    final List<String> redis = new ArrayList<>();
    final List<Quirk> quirks = new ArrayList<>();
    final List<Habit> unfitHabits = new ArrayList<>();
    final List<Accident> unfitAccidents = new ArrayList<>();

    /** Whether only the episodes that name it are played, since others rely on what it changes. */
    boolean narrow = true;

    /** Whether the upstream URL has no credentials. */
    boolean anonymous;

    /** Whether clients log in by AUTH and stay with RESP2. */
    boolean resp2;

    private Oddity(String name) {
        this.name = name;
    }

    static Oddity draw(Dice dice, Topology topology) {
        boolean single = topology == Topology.STANDALONE;
        return switch (dice.between(0, 35)) {
            case 0, 1 -> limitedBuffers(dice);
            case 2 -> quotas();
            case 3 -> fewPlaces(dice);
            case 4, 5 -> single ? open(dice) : replicaReads();
            case 6 -> single ? noCredentials() : replicaReads();
            case 7 -> single ? dice.oneOf(renamed(), takenForStandalone()) : quotas();
            case 8, 9, 10, 11 -> single ? imitated(dice) : usual("");
            default -> usual("");
        };
    }

    private static Oddity usual(String name) {
        Oddity oddity = new Oddity(name);
        oddity.narrow = false;
        return oddity;
    }

    private Oddity set(String... more) {
        settings.addAll(List.of(more));
        return this;
    }

    private Oddity configure(String... lines) {
        redis.addAll(List.of(lines));
        return this;
    }

    private Oddity without(Habit... habits) {
        unfitHabits.addAll(List.of(habits));
        return this;
    }

    private static Oddity limitedBuffers(Dice dice) {
        return new Oddity("limited-buffers")
                .configure("proto-max-bulk-len 1mb", "client-query-buffer-limit " + dice.oneOf("1mb", "1gb"))
                .configure("maxmemory 1gb", "maxmemory-policy " + dice.oneOf("noeviction", "volatile-ttl"))
                .configure(dice.oneOf(
                        "client-output-buffer-limit normal 16mb 0 0",
                        "client-output-buffer-limit normal 0 8mb 60",
                        "maxmemory-clients 200mb",
                        "maxmemory-clients 20%"))
                .without(Habit.BULKY)
                .sparedFrom(Accident.REDIS_FULL, Accident.LARGE_REPLY, Accident.LARGE_REQUESTS);
    }

    private Oddity sparedFrom(Accident... accidents) {
        unfitAccidents.addAll(List.of(accidents));
        return this;
    }

    private static Oddity quotas() {
        return new Oddity("quotas")
                .configure("user metered on >pw ~* +@all", "user barred on >pw ~* +@all")
                .set("user-max-rate=metered=40", "user-max-clients=barred=0,metered=100")
                .set("deny=lolwut,object|freq", "allow=newcommand", "idle-timeout=2m");
    }

    /** Direct clients come and go, so that the proxy is short of room at one moment and not at the next. */
    private static Oddity fewPlaces(Dice dice) {
        return usual(FEW_PLACES)
                .set("upstream-max-clients=" + dice.between(8, 16), "headroom=" + dice.oneOf("0", "2", "25%"));
    }

    private static Oddity replicaReads() {
        return new Oddity("replica-reads").set("replica-reads=true").without(Habit.HOT_READER);
    }

    private static Oddity open(Dice dice) {
        Oddity oddity = new Oddity(OPEN).configure("user default on nopass ~* &* +@all");
        oddity.anonymous = dice.oneIn(2);
        return dice.oneIn(3) ? oddity.set("user-max-clients=*=500", "user-max-rate=nobody=1") : oddity;
    }

    private static Oddity noCredentials() {
        Oddity oddity = new Oddity("no-credentials");
        oddity.anonymous = true;
        // A connection that opened without a login has no id, so nothing can end it on Redis when it is dead.
        return oddity.sparedFrom(Accident.LINK_SILENT, Accident.POP_UNANSWERED);
    }

    private static Oddity renamed() {
        return new Oddity("renamed").configure("rename-command strlen sizeof").set("allow=sizeof");
    }

    /** The server says that it is a cluster's node. Scripts play its redirects. */
    private static Oddity takenForStandalone() {
        Oddity oddity = new Oddity("taken-for-standalone").without(Habit.ERROR_SCRIPTS, Habit.BULKY);
        oddity.quirks.add(new Quirk() {
            @Override
            public String reply(Reply frame) {
                return frame.raw().replace("mode\r\n$10\r\nstandalone\r\n", "mode\r\n$7\r\ncluster\r\n");
            }
        });
        return oddity.sparedFrom(Accident.LARGE_REPLY, Accident.LARGE_REQUESTS);
    }

    private static Oddity imitated(Dice dice) {
        // Of the other two, one takes no passwords, and one keeps its state by the thread.
        Provider provider = dice.pick(List.of(Provider.values()).stream()
                .filter(each -> each != Provider.GARNET && each != Provider.DRAGONFLY)
                .toList());
        List<Quirk> further = List.of(
                Quirk.without("info"),
                Quirk.refusing(
                        Quirk.named("config", 4, 9)
                                .and(command -> command.get(1).equals("GET")),
                        "ERR wrong number of arguments for 'config'"),
                Quirk.rewriting(Quirk.named("hello", 1, 1), command -> RespClient.encode("HELLO", 2)),
                Quirk.rewriting(Quirk.named("exec", 2, 9), command -> RespClient.encode("EXEC")),
                Quirk.info(text -> text.replaceFirst("master_repl_offset:\\d+\r\n", "")));
        int choice = dice.between(0, 2 * further.size());
        Oddity oddity = new Oddity(provider + (choice < further.size() ? " with quirk " + choice : ""));
        oddity.quirks.addAll(choice < further.size() ? List.of(further.get(choice)) : List.of());
        oddity.quirks.addAll(provider.quirks());
        oddity.resp2 = List.of(Provider.REDIS_ENTERPRISE_6, Provider.ALIBABA_PROXY, Provider.BAREST)
                .contains(provider);
        if (dice.oneIn(2)) {
            oddity.configure("proto-max-bulk-len 3mb");
        } else {
            oddity.set("upstream-max-request=2mb", "upstream-idle-timeout=4s");
        }
        if (provider == Provider.MEMORYSTORE || provider == Provider.BAREST) {
            // Without CLIENT, nothing can end a dead connection on Redis.
            oddity.sparedFrom(Accident.LINK_SILENT, Accident.POP_UNANSWERED);
        }
        if (provider == Provider.AZURE_CACHE || (provider == Provider.BAREST && choice == 0)) {
            // Redis 6.0 has no BLMOVE, and a server that tells neither its commands nor its version is taken for that.
            oddity.without(Habit.CONSUMER, Habit.SLOW_CONSUMER, Habit.VANISHING_CONSUMER);
        }
        return oddity.without(
                        Habit.CACHER, Habit.COMMITTER, Habit.ERROR_SCRIPTS, Habit.RETRIER, Habit.MONITOR, Habit.BULKY)
                .sparedFrom(Accident.LARGE_REPLY, Accident.LARGE_REQUESTS);
    }

    @Override
    public String toString() {
        return name.isEmpty() ? "" : " (" + name + (anonymous ? ", anonymous)" : ")");
    }
}
