package io.respool.system.faults.trial;

import io.respool.system.faults.history.Actor;
import io.respool.system.faults.history.Habit;
import io.respool.system.faults.history.JobQueue;
import io.respool.system.faults.history.Role;
import io.respool.system.faults.trial.Site.Topology;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * All that a seed decides: the deployment, the clients and the accidents. Each seed takes only some of the habits and
 * some kinds of accident, so that those it takes meet often.
 *
 * @param memoryMb the memory that each proxy's process is given
 * @param byName whether the proxies know Redis by a host name
 * @param settings the proxies' settings, as {@code name=value}
 * @param redisArguments for both servers
 */
public record Plan(
        long seed,
        Topology topology,
        int proxies,
        int memoryMb,
        boolean byName,
        int timeoutMillis,
        List<String> settings,
        List<String> redisArguments,
        List<Actor> cast,
        List<Event> events) {

    /** The others need limits or timing that only the simulation has. */
    static final Set<Habit> HABITS = EnumSet.complementOf(EnumSet.range(Habit.RETRIER, Habit.MONITOR));

    private static final int LARGEST_BUDGET = 10;
    private static final int RUN_MILLIS = 6000;

    /**
     * One accident. Those of Redis follow one another, and so do those of the proxies, but the two series overlap.
     *
     * @param calmMillis the time before it, since the last of its series ended
     * @param proxy the one that it strikes, if it strikes a proxy
     * @param settings what a reload changes
     */
    record Event(Accident accident, int calmMillis, int millis, int proxy, List<String> settings) {}

    static Plan draw(long seed) {
        // Unlike Random, it gives unrelated numbers for neighbouring seeds.
        RandomGenerator random = new SplittableRandom(seed);
        int proxies = oneOf(random, 1, 1, 2);
        int workers = random.nextInt(1, 5);
        int timeoutMillis = oneOf(random, 400, 1000, 30_000, 30_000);
        List<Actor> cast = cast(random, proxies);

        List<String> settings = new ArrayList<>(List.of("workers=" + workers, "timeout=" + timeoutMillis + "ms"));
        settings.addAll(changeableSettings(random, workers));
        if (random.nextBoolean()) {
            settings.addAll(List.of("client-input-limit=8mb", "client-output-limit=4mb", "buffer-limit=16mb"));
            settings.addAll(List.of("subscriber-output-limit=1mb", "max-tracked-keys=2"));
        }

        List<String> redis = new ArrayList<>(List.of("--lua-time-limit", oneOf(random, "50", "500")));
        if (random.nextInt(3) == 0) {
            redis.addAll(List.of("--tracking-table-max-keys", oneOf(random, "2", "100")));
        }
        // Replies count against maxmemory, so a hog evicts everything directly too.
        if (random.nextBoolean() && cast.stream().noneMatch(actor -> actor.habit() == Habit.HOG)) {
            redis.addAll(List.of("--maxmemory", "10mb", "--maxmemory-policy", "volatile-lru"));
        }

        if (random.nextInt(3) == 0) {
            redis.addAll(List.of("--proto-max-bulk-len", "1mb", "--client-query-buffer-limit", "4mb"));
            redis.addAll(List.of("--client-output-buffer-limit", "pubsub", "1mb", "256kb", "5"));
        }

        Topology topology = oneOf(
                random,
                Topology.STANDALONE,
                Topology.STANDALONE,
                Topology.STANDALONE,
                Topology.SENTINEL,
                Topology.CLUSTER);
        List<Event> events = new ArrayList<>();
        List<Accident> ofRedis = Arrays.stream(Accident.values())
                .filter(Accident::strikesRedis)
                .filter(accident -> accident != Accident.REDIS_DEMOTED || topology != Topology.CLUSTER)
                .toList();
        events.addAll(series(random, random.nextInt(1, 4), ofRedis, proxies, workers));
        events.addAll(series(
                random, random.nextInt(3), List.of(Accident.PROXY_PAUSED, Accident.PROXY_RELOADED), proxies, workers));
        int memoryMb = oneOf(random, 256, 512);
        boolean byName = random.nextBoolean();
        if (random.nextBoolean()) {
            settings.addAll(List.of("cache-keys=*:hot:*", "cache-size=1mb"));
            Casting hot = new Casting(random, proxies, 0, cast);
            hot.add(3, Habit.HOT_READER, JobQueue.SHARED);
            hot.add(2, Habit.HOT_WRITER, JobQueue.SHARED);
            cast.add(new Actor(Habit.HOT_WRITER, 0, Actor.NO_PROXY, JobQueue.SHARED));
        }
        return new Plan(seed, topology, proxies, memoryMb, byName, timeoutMillis, settings, redis, cast, events);
    }

    private static List<String> changeableSettings(RandomGenerator random, int workers) {
        return List.of(
                "budget=" + random.nextInt(workers + 3, LARGEST_BUDGET + 1), "coalesce-reads=" + random.nextBoolean());
    }

    private static List<Event> series(RandomGenerator random, int kinds, List<Accident> all, int proxies, int workers) {
        List<Accident> chosen =
                random.ints(kinds, 0, all.size()).mapToObj(all::get).toList();
        List<Event> events = new ArrayList<>();
        for (int elapsed = 0; elapsed < RUN_MILLIS && kinds > 0; ) {
            Accident accident = chosen.get(random.nextInt(kinds));
            int millis = switch (accident) {
                case CONNECTIONS_KILLED, PROXY_RELOADED -> 0;
                case REDIS_BUSY -> random.nextInt(100, 600);
                default -> random.nextInt(50, oneOf(random, 400, 1600));
            };
            int calm = random.nextInt(200, accident.strikesRedis() && accident != Accident.REDIS_BUSY ? 800 : 2000);
            events.add(new Event(accident, calm, millis, random.nextInt(proxies), changeableSettings(random, workers)));
            elapsed += calm + millis;
        }
        return events;
    }

    private static List<Actor> cast(RandomGenerator random, int proxies) {
        Casting cast = new Casting(random, proxies, random.nextInt(2), new ArrayList<>());
        cast.add(3, Habit.MIXED, JobQueue.SHARED);
        cast.add(1, Habit.LISTENER, JobQueue.SHARED);
        cast.add(1, Habit.CONSUMER, new JobQueue("empty", JobQueue.Type.LIST));
        for (Habit habit : List.of(Habit.HASTY, Habit.CACHER, Habit.UNIQUE_KEYS, Habit.ERROR_SCRIPTS, Habit.HOG)) {
            if (random.nextInt(habit == Habit.HOG ? 4 : 2) == 0) {
                cast.add(habit == Habit.HASTY ? 6 : habit == Habit.HOG ? 1 : 2, habit, JobQueue.SHARED);
            }
        }
        for (Habit consumer : List.of(Habit.CONSUMER, Habit.SLOW_CONSUMER, Habit.VANISHING_CONSUMER)) {
            if (random.nextInt(3) > 0) {
                JobQueue queue = new JobQueue(consumer.name(), oneOf(random, JobQueue.Type.values()));
                cast.add(1, consumer == Habit.SLOW_CONSUMER ? Habit.BULK_PRODUCER : Habit.PRODUCER, queue);
                cast.add(4, consumer, queue);
                if (consumer == Habit.CONSUMER && random.nextBoolean()) {
                    cast.actors().add(new Actor(consumer, cast.group(), Actor.NO_PROXY, queue));
                    cast.actors().add(new Actor(Habit.PRODUCER, cast.group(), Actor.NO_PROXY, queue));
                }
            }
        }
        return cast.actors();
    }

    /** Adds actors of one group, which share their keys, with any login, protocol and proxy. */
    private record Casting(RandomGenerator random, int proxies, int group, List<Actor> actors) {
        void add(int count, Habit habit, JobQueue queue) {
            for (int i = 0; i < count; i++) {
                actors.add(new Actor(habit, group + Role.GROUPS * random.nextInt(4), random.nextInt(proxies), queue));
            }
        }
    }

    /** The largest budget that a proxy has at any time. */
    int largestBudget() {
        Stream<String> reloaded = events.stream()
                .filter(event -> event.accident() == Accident.PROXY_RELOADED)
                .flatMap(event -> event.settings().stream());
        return Stream.concat(settings.stream(), reloaded)
                .filter(setting -> setting.startsWith("budget="))
                .mapToInt(setting -> Integer.parseInt(setting.substring("budget=".length())))
                .max()
                .orElseThrow();
    }

    @SafeVarargs
    private static <T> T oneOf(RandomGenerator random, T... choices) {
        return choices[random.nextInt(choices.length)];
    }

    @Override
    public String toString() {
        Map<String, Long> clients =
                cast.stream().collect(Collectors.groupingBy(Plan::describe, TreeMap::new, Collectors.counting()));
        return "  %d proxies of %d MB, Redis by %s: %s\n  Redis, %s: %s\n  clients: %s\n"
                .formatted(
                        proxies,
                        memoryMb,
                        byName ? "name" : "address",
                        String.join(" ", settings),
                        topology,
                        String.join(" ", redisArguments),
                        clients);
    }

    private static String describe(Actor actor) {
        return actor.habit()
                + (actor.queue().type() == JobQueue.Type.LIST
                        ? ""
                        : " of a " + actor.queue().type())
                + (actor.isProxied() ? "" : " on Redis");
    }
}
