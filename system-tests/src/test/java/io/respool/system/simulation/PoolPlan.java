package io.respool.system.simulation;

import io.respool.system.faults.history.Actor;
import io.respool.system.faults.history.Episode;
import io.respool.system.faults.history.Habit;
import io.respool.system.faults.history.JobQueue;
import io.respool.system.faults.history.Role;
import io.respool.system.faults.history.Servers;
import io.respool.system.simulation.Deployment.Topology;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * One pool's part of a {@link Scenario}.
 *
 * @param tight whether buffer-limit is so small that a few hoarders reach it
 * @param settings as {@code name=value}
 * @param redis further lines for each server's file
 * @param accidents the kinds that may strike it
 */
record PoolPlan(
        int index,
        Topology topology,
        Oddity oddity,
        int budget,
        int timeoutMillis,
        boolean tight,
        List<String> settings,
        List<String> redis,
        List<Actor> cast,
        List<Accident> accidents) {

    /** The channels by which proxies count subscribers end in a colon and one or two digits. */
    private static final String ALL_CHANNELS_BUT_MARKERS =
            "& &*[^0-9] &*[^:0-9][0-9] &*[^:][0-9][0-9] (+psubscribe &*)";

    static PoolPlan draw(Dice dice, int index, int workers, boolean tight) {
        Topology topology = index > 0 || dice.between(1, 10) <= 6
                ? Topology.STANDALONE
                : dice.oneOf(Topology.SENTINEL, Topology.CLUSTER);
        int optionalPlaces = dice.oneOf(0, 0, 1, 4, 4);
        int budget = workers + 3 + optionalPlaces;
        int timeoutMillis = dice.oneOf(400, 1000, 30_000, 30_000, 30_000);
        List<String> settings = new ArrayList<>(List.of("budget=" + budget, "timeout=" + timeoutMillis + "ms"));
        settings.addAll(dice.some(
                dice.between(0, 3),
                List.of(
                        "coalesce-reads=false",
                        "max-tracked-keys=2",
                        "max-subscriptions=700",
                        "max-watched-keys=200",
                        "client-output-limit=1mb",
                        "wait-timeout=200ms",
                        "token-logins=true",
                        "present-as=sentinel",
                        "slow-threshold=1ms")));
        List<String> redis = new ArrayList<>(List.of("busy-reply-threshold 50"));
        redis.addAll(dice.some(
                dice.between(0, 2),
                List.of(
                        "tracking-table-max-keys " + dice.oneOf(100, 400),
                        "timeout 5",
                        "hz 50",
                        "notify-keyspace-events KA")));
        if (dice.oneIn(3)) {
            redis.add("client-output-buffer-limit pubsub 2mb 0 0");
        }
        String channels = dice.oneIn(8) ? ALL_CHANNELS_BUT_MARKERS : "&*";
        String denied = dice.oneIn(3) ? dice.oneOf("-config", "-config", "-client|tracking", "-acl", "-type") : "";
        redis.add("user %s on >%s ~* %s +@all %s".formatted(Deployment.PROXY_USER, Servers.PASSWORD, channels, denied));

        Oddity oddity = Oddity.draw(dice, topology);
        settings.addAll(oddity.settings);
        redis.addAll(oddity.redis);

        int group = oddity.resp2 ? Role.GROUP_WITHOUT_HELLO : dice.between(0, 1);
        Casting casting = new Casting(dice, oddity, group, new ArrayList<>());
        casting.add(dice.between(1, 3), Habit.MIXED);
        List<Habit> habits = new ArrayList<>(List.of(Habit.HASTY, Habit.LISTENER, Habit.UNIQUE_KEYS));
        habits.addAll(List.of(Habit.CALLER, Habit.MONITOR, Habit.HOT_READER));
        habits.addAll(List.of(Habit.CONSUMER, Habit.SLOW_CONSUMER, Habit.VANISHING_CONSUMER));
        habits.addAll(
                denied.isEmpty() || denied.equals("-config")
                        ? List.of(Habit.CACHER, Habit.ERROR_SCRIPTS, Habit.RETRIER)
                        : List.of());
        // Elsewhere, watchers take turns at the connections, and a crowd of them is slow.
        boolean exact = habits.contains(Habit.CACHER)
                && redis.stream().noneMatch(line -> line.startsWith("tracking-table-max-keys"));
        habits.addAll(exact ? List.of(Habit.COMMITTER) : List.of());
        habits.addAll(tight ? List.of() : List.of(Habit.BULKY));
        habits.removeAll(oddity.unfitHabits);
        for (Habit habit : dice.some(dice.between(2, 6), habits)) {
            casting.addCrowd(habit, topology == Topology.STANDALONE, tight);
        }
        boolean hot = casting.actors().stream().anyMatch(actor -> actor.habit() == Habit.HOT_READER);
        boolean cached = dice.between(1, 4) <= (hot ? 3 : 1);
        settings.addAll(cached ? CacheAccidents.drawSettings(dice) : List.of());
        // Only a client that never writes shows whether reads pass the writes that wait.
        casting.add(hot || !habits.contains(Habit.HOT_READER) ? 0 : 1, Habit.HOT_READER);
        // Likewise, only one that is always subscribed shows whether subscribers are closed without need.
        casting.add(habits.contains(Habit.LISTENER) ? dice.oneOf(0, 1, 1) : 0, Habit.LISTENER);
        Set<String> met = new HashSet<>(settings);
        met.add(topology == Topology.CLUSTER ? "cluster" : "single");
        // Redis evicts keys from a small table at random, so two plays of an episode would get different pushes.
        met.add(exact ? "tracking" : "");
        met.add(denied.equals("-client|tracking") ? "no-tracking" : "");
        met.add(cached && !met.contains("cache-keys=*:warm:*") ? "cache" : "");
        redis.forEach(line -> met.add(line.replace(' ', '=')));
        met.add(casting.actors().stream().anyMatch(actor -> actor.habit() == Habit.MONITOR) ? "monitor" : "");
        met.add(oddity.name);
        met.add(tight ? "" : "roomy");
        met.add(denied.equals("-config") ? "" : "config");
        boolean tableFills = casting.actors().stream()
                .anyMatch(actor -> actor.habit() == Habit.UNIQUE_KEYS || actor.habit() == Habit.CALLER);
        met.add(exact && !tableFills ? "exact" : "");
        casting.addPlayers(met);
        if (tight && index == 0) {
            casting.add(dice.between(4, 30), Habit.HOARDER);
        }
        List<Accident> possible = Arrays.stream(Accident.values())
                .filter(accident -> accident.fits(topology) && !oddity.unfitAccidents.contains(accident))
                .toList();
        List<Accident> accidents = dice.some(dice.oneOf(index, 1, 2, 2, 3, 5), possible);
        // Several servers are slow to start, so they mostly meet an accident that one server cannot have.
        List<Accident> ofTopology = possible.stream()
                .filter(accident -> !accident.fits(Topology.STANDALONE))
                .toList();
        accidents.addAll(dice.some(dice.oneOf(0, 1, 1), ofTopology));
        if (oddity.name.equals(Oddity.OPEN) && dice.oneIn(2)) {
            accidents.add(Accident.PASSWORD_REQUIRED);
        }
        // Only a client that gives up shows whether what was held for it runs later.
        if (accidents.stream().anyMatch(Accident.HOLDING::contains)) {
            casting.add(dice.between(0, 3), Habit.HASTY);
        }
        if (topology == Topology.CLUSTER) {
            // No name is ever the preferred endpoint, since DNS is not simulated.
            redis.addAll(dice.some(
                    dice.between(0, 2),
                    List.of(
                            "cluster-announce-hostname node.invalid",
                            "cluster-preferred-endpoint-type unknown-endpoint")));
        }
        return new PoolPlan(
                index, topology, oddity, budget, timeoutMillis, tight, settings, redis, casting.actors(), accidents);
    }

    /** Adds actors of one group, which share their keys, with any login and protocol. */
    private record Casting(Dice dice, Oddity oddity, int group, List<Actor> actors) {
        void add(int count, Habit habit) {
            add(count, habit, 0, JobQueue.SHARED);
        }

        void add(int count, Habit habit, int proxy, JobQueue queue) {
            for (int i = 0; i < count; i++) {
                int rank = oddity.resp2 ? dice.oneOf(1, 3) : dice.between(0, 3);
                int role = group + Role.GROUPS * (habit == Habit.MONITOR ? 0 : rank);
                actors.add(new Actor(habit, role, proxy, queue));
            }
        }

        /** The system property {@code episodes} narrows them down, by a regular expression for their file and name. */
        void addPlayers(Set<String> met) {
            Pattern wanted = Pattern.compile(System.getProperty("episodes", ""));
            List<Episode> possible = Episode.ALL.stream()
                    .filter(episode -> met.containsAll(episode.needs()))
                    .filter(episode -> !oddity.narrow || episode.needs().contains(oddity.name))
                    .filter(episode -> wanted.matcher(episode.file() + "/" + episode.name())
                            .find())
                    .toList();
            for (int count = wanted.pattern().isEmpty() ? dice.oneOf(0, 2, 4, 4) : 8;
                    count > 0 && !possible.isEmpty();
                    count--) {
                actors.add(new Actor(Habit.PLAYER, group, 0, JobQueue.SHARED, possible));
            }
        }

        /** @param direct whether clients may also use Redis directly */
        void addCrowd(Habit habit, boolean direct, boolean largeJobs) {
            switch (habit) {
                case CONSUMER, SLOW_CONSUMER, VANISHING_CONSUMER -> {
                    int jobBytes = dice.oneIn(largeJobs ? 2 : 10) ? 200_000 : 0;
                    JobQueue queue = new JobQueue(habit.name(), dice.oneOf(JobQueue.Type.values()), jobBytes);
                    boolean bulk = jobBytes == 0 && dice.oneIn(2);
                    add(dice.between(1, 2), bulk ? Habit.BULK_PRODUCER : Habit.PRODUCER, 0, queue);
                    add(dice.between(1, 5), habit, 0, queue);
                    if (direct && dice.oneIn(2)) {
                        add(dice.between(0, 2), habit, Actor.NO_PROXY, queue);
                        add(1, Habit.PRODUCER, Actor.NO_PROXY, queue);
                    }
                }
                case HOT_READER -> {
                    add(dice.between(1, 3), habit);
                    add(1, Habit.HOT_WRITER);
                    add(direct ? 1 : 0, Habit.HOT_WRITER, Actor.NO_PROXY, JobQueue.SHARED);
                }
                case RETRIER, HASTY, COMMITTER -> add(dice.between(2, 8), habit);
                default -> add(dice.between(1, 2), habit);
            }
        }
    }

    /** Whether slow watchers may find no room in the tracking table, and so hold connections in turn. */
    boolean watchersTakeTurns() {
        return (has(Habit.UNIQUE_KEYS) || hasSmallTrackingTable()) && has(Habit.RETRIER);
    }

    boolean hasSmallTrackingTable() {
        return redis.stream().anyMatch(line -> line.startsWith("tracking-table-max-keys"));
    }

    /** Whether a MONITOR may leave no connection on which to wait for the end of a write pause. Any optional one may be in use. */
    boolean monitorMayTakeLastPlace() {
        return has(Habit.MONITOR);
    }

    /** Whether a stall can fill the budget with dead connections, which a subscribed link cannot kill in RESP2. */
    boolean subscribersMayGiveWay() {
        return oddity.resp2 && timeoutMillis <= 1000;
    }

    boolean has(Habit habit) {
        return cast.stream().anyMatch(actor -> actor.habit() == habit);
    }

    boolean hidesLimits() {
        return redis.stream().anyMatch(line -> line.endsWith("-config"));
    }

    @Override
    public String toString() {
        return "  pool %d, %s: %s%n    Redis: %s%n    clients: %s%n    accidents: %s%n"
                .formatted(
                        index,
                        topology.toString() + oddity,
                        String.join(" ", settings),
                        String.join("; ", redis),
                        cast.stream()
                                .collect(Collectors.groupingBy(Actor::toString, TreeMap::new, Collectors.counting())),
                        accidents);
    }
}
