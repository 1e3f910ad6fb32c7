package io.respool.blocking;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.blocking.WaitQueue.Result;
import io.respool.command.BlockingCommand;
import io.respool.command.CommandTable;
import io.respool.lane.Lane;
import io.respool.link.Credentials;
import io.respool.link.Session;
import io.respool.net.Countdown;
import io.respool.net.ManualLoop;
import io.respool.net.Slicer;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.resp.Sieve;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Wait queues and waiters before a model of Redis, whose commands and replies move only when the test says so. */
class WaitQueueTest {
    private static final CommandTable COMMANDS = CommandTable.initial();
    private static final Session SESSION = new Session(Credentials.anonymous(), 0, 2, false);
    private static final byte[] NIL = "nil".getBytes(Resp.BYTES);

    private final ManualLoop manual = new ManualLoop();
    private final WaitQueues queues = new WaitQueues(new Sieve());
    private final Model redis = new Model();

    /** One link: the commands that Redis has yet to run, and what it has sent that the proxy has yet to read. */
    private static final class Wire {
        final Deque<Runnable> commands = new ArrayDeque<>();
        final Deque<Runnable> replies = new ArrayDeque<>();
    }

    private final class Model implements WaitQueue.Driver {
        final Wire data = new Wire();
        final Wire control = new Wire();
        final Map<String, Deque<String>> lists = new HashMap<>();
        final Set<String> armed = new HashSet<>();
        final List<Integer> rounds = new ArrayList<>();
        final Set<WaitQueue> requests = new HashSet<>();
        boolean tracks = true;

        Deque<String> list(String key) {
            return lists.computeIfAbsent(key, unused -> new ArrayDeque<>());
        }

        void push(String key, String... elements) {
            list(key).addAll(List.of(elements));
            touch(key);
        }

        String pop(String key) {
            if (!list(key).isEmpty()) {
                touch(key);
            }
            return list(key).poll();
        }

        void touch(String key) {
            if (armed.remove(key)) {
                control.replies.add(() -> queues.on(key).forEach(WaitQueue::changed));
            }
        }

        /** Sends a pop of the first of those keys that has an element. */
        void take(Waiter waiter, List<String> keys, Consumer<Result> then) {
            assertThat(((Client) waiter.owner).inFlight++)
                    .as("commands in flight for one waiter")
                    .isZero();
            data.commands.add(() -> {
                String element = keys.stream()
                        .filter(key -> !list(key).isEmpty())
                        .findFirst()
                        .map(this::pop)
                        .orElse(null);
                data.replies.add(() -> {
                    ((Client) waiter.owner).inFlight--;
                    if (element == null) {
                        waiter.rest();
                    } else {
                        waiter.serve(element.getBytes(Resp.BYTES), () -> {});
                    }
                    then.accept(element == null ? Result.EMPTY : Result.SERVED);
                });
            });
        }

        @Override
        public void attempt(WaitQueue queue, List<Waiter> waiters, Lane lane) {
            rounds.add(waiters.size());
            waiters.forEach(waiter -> take(waiter, List.of(queue.key), queue::attempted));
        }

        @Override
        public void arm(WaitQueue queue) {
            control.commands.add(() -> {
                String type = !tracks ? null : list(queue.key).isEmpty() ? "none" : "list";
                if (tracks) {
                    armed.add(queue.key);
                }
                control.replies.add(() -> queue.armed(type));
            });
        }

        @Override
        public void requestBlock(WaitQueue queue) {
            requests.add(queue);
        }

        List<Deque<Runnable>> steps() {
            return List.of(data.commands, data.replies, control.commands, control.replies);
        }
    }

    private final class Client implements Waiter.Owner {
        final Waiter waiter;
        final List<String> answers = new ArrayList<>();
        int inFlight;
        boolean ended;
        Runnable onParked = () -> {};

        Client(String... keys) {
            Request request = Request.of(("BLPOP " + String.join(" ", keys) + " 0").split(" ", -1));
            waiter = new Waiter(
                    this, manual.loop, SESSION, BlockingCommand.parse(COMMANDS.get(request), request), new Denials());
            List<String> untried = new ArrayList<>(List.of(keys));
            untried.removeIf(key -> queues.join(waiter, key, redis).isKnownEmpty());
            redis.take(waiter, untried, result -> {});
        }

        @Override
        public void parked() {
            onParked.run();
        }

        @Override
        public boolean answer(byte[] reply) {
            return answers.add(new String(reply, Resp.BYTES));
        }

        @Override
        public void stream(byte[] part) {}

        @Override
        public long unread() {
            return 0;
        }

        @Override
        public void lost() {
            answers.add("lost");
        }

        @Override
        public void ended() {
            ended = true;
        }
    }

    /** Runs everything that is on its way. */
    private void settle() {
        manual.run();
        for (int turn = 0; redis.steps().stream().anyMatch(step -> !step.isEmpty()); turn++) {
            assertThat(turn).as("turns without coming to rest").isLessThan(10_000);
            redis.steps().forEach(this::step);
            manual.run();
        }
    }

    private void step(Deque<Runnable> steps) {
        if (!steps.isEmpty()) {
            steps.remove().run();
        }
    }

    private List<Client> park(int count, String... keys) {
        List<Client> clients =
                IntStream.range(0, count).mapToObj(i -> new Client(keys)).toList();
        settle();
        return clients;
    }

    private static List<String> answers(List<Client> clients) {
        return clients.stream().flatMap(client -> client.answers.stream()).toList();
    }

    private WaitQueue queue(String key) {
        return queues.on(key).get(0);
    }

    private void passTime(int millis) {
        manual.advance(Duration.ofMillis(millis));
        queues.forEach(queue -> queue.tend(manual.loop.nanos()));
        settle();
    }

    @Test
    void aWaiterHasItsPlacesBeforeOthersCanSeeThatItIsBlocked() {
        Client client = new Client("a", "b");
        List<Waiter> first = new ArrayList<>();
        client.onParked = () -> queues.forEach(queue -> first.add(queue.tend(manual.loop.nanos())));
        settle();
        assertThat(first).containsExactly(client.waiter, client.waiter);
    }

    @Test
    void roundsDoubleWhileAllSucceedAndServeInOrder() {
        List<Client> clients = park(20, "q");
        redis.push("q", "0", "1", "2", "3", "4", "5", "6", "7");
        settle();
        assertThat(answers(clients.subList(0, 8))).containsExactly("0", "1", "2", "3", "4", "5", "6", "7");
        assertThat(redis.rounds).containsExactly(1, 2, 4, 8);
        assertThat(redis.armed).containsExactly("q");
    }

    @Test
    void aTimeoutWaitsForTheAttemptInFlight() {
        List<Client> clients = park(1, "q");
        redis.push("q", "job");
        step(redis.control.replies);
        assertThat(clients.get(0).waiter.endWait(NIL, false)).isTrue();
        assertThat(clients.get(0).waiter.endWait(NIL, false)).isFalse();
        settle();
        assertThat(answers(clients)).containsExactly("job");
    }

    @Test
    void theKeyThatWasReadyFirstIsServedToTheEndFirst() {
        List<Client> clients = park(3, "a", "b");
        redis.push("b", "b1", "b2");
        redis.push("a", "a1", "a2");
        settle();
        assertThat(answers(clients)).containsExactly("b1", "b2", "a1");
    }

    @Test
    void aPusherIsHeldUntilTheWaitersAreServedButNotThroughAStall() {
        List<Client> clients = park(3, "q");
        List<Integer> servedAtRelease = new ArrayList<>();
        Runnable push = () -> {
            Countdown pusher =
                    new Countdown(() -> servedAtRelease.add(3 - redis.list("q").size()));
            queue("q").settle(pusher);
            pusher.start();
        };
        redis.push("q", "0", "1");
        push.run();
        assertThat(servedAtRelease).isEmpty();
        settle();
        assertThat(servedAtRelease).containsExactly(3);
        assertThat(answers(clients)).containsExactly("0", "1");

        push.run();
        manual.advance(Duration.ofMillis(1100));
        queue("q").tend(manual.loop.nanos());
        assertThat(servedAtRelease).hasSize(2);
    }

    @Test
    void twoWaitersBlockOnRedisWhileRivalsTakeTheData() {
        List<Client> clients = park(3, "q");
        for (int loss = 0; loss < 3; loss++) {
            assertThat(redis.requests).isEmpty();
            redis.touch("q");
            settle();
        }
        WaitQueue queue = queue("q");
        assertThat(redis.requests).containsExactly(queue);
        for (Client client : clients.subList(0, 2)) {
            assertThat(queue.claimToBlock()).isSameAs(client.waiter);
            queue.blockBegan(client.waiter);
        }
        assertThat(queue.claimToBlock()).isNull();

        clients.get(0).waiter.rest();
        queue.blockEnded(clients.get(0).waiter, Result.EMPTY);
        assertThat(queue.wantsToBlock()).isTrue();
        passTime(10_100);
        assertThat(queue.wantsToBlock()).isFalse();
    }

    @Test
    void aRealBlockGrowsLongerOnlyWhileTheLineMovesWithoutReachingIt() {
        Waiter waiter = park(1, "q").get(0).waiter;
        for (int loss = 0; loss < 3; loss++) {
            redis.touch("q");
            settle();
        }
        List<Long> lengths = new ArrayList<>();
        for (boolean moves : List.of(true, true, true, false)) {
            assertThat(queue("q").claimToBlock()).isSameAs(waiter);
            queue("q").blockBegan(waiter);
            redis.touch(moves ? "q" : "other");
            settle();
            waiter.rest();
            queue("q").blockEnded(waiter, Result.EMPTY);
            settle();
            lengths.add(queue("q").blockMillis());
        }
        assertThat(lengths).containsExactly(2000L, 4000L, 4000L, 1000L);
    }

    @Test
    void aKeyIsWantedOnlyWhileSomeoneWaitsOnIt() {
        park(1, "q");
        assertThat(List.of("q", "other")).filteredOn(queues::isWanted).containsExactly("q");
        redis.push("q", "job");
        settle();
        assertThat(queues.isWanted("q")).isFalse();
    }

    @Test
    void theProxysOwnPopsAreNoSignOfRivals() {
        List<Client> clients = park(20, "q");
        for (int job = 0; job < 20; job++) {
            redis.push("q", "job");
            if (job % 2 == 0) {
                assertThat(queue("q").follow(null, 1, waiter -> true)).isTrue();
            }
            settle();
        }
        assertThat(answers(clients)).hasSize(20);
        assertThat(redis.requests).isEmpty();
    }

    @Test
    void aKeyThatCouldNotBeArmedIsArmedOnceItCanBe() {
        redis.tracks = false;
        park(1, "q");
        assertThat(queue("q").wantsToBlock()).isTrue();
        redis.tracks = true;
        passTime(1100);
        assertThat(redis.armed).containsExactly("q");
        assertThat(queue("q").wantsToBlock()).isFalse();
    }

    @Test
    void aWaiterOnManyKeysLeavesThemInSlices() {
        Client client = park(
                        1,
                        IntStream.range(0, 10 * Slicer.SIZE)
                                .mapToObj(i -> "key" + i)
                                .toArray(String[]::new))
                .get(0);
        passTime(20);
        client.waiter.endWait(NIL, true);
        manual.run();
        assertThat(client.answers).containsExactly("nil");
        assertThat(queues.countKeys(queue -> true)).isEqualTo(9 * Slicer.SIZE);
        passTime(20);
        assertThat(queues.countKeys(queue -> true)).isZero();
        assertThat(client.ended).isTrue();
    }

    static LongStream seeds() {
        return LongStream.range(0, 200);
    }

    /** No poll runs here, so a wake-up that is missed stays missed. */
    @ParameterizedTest
    @MethodSource("seeds")
    void inAnyOrderOfEventsNoElementIsLostAndNoWaiterIsLeftBesideData(long seed) {
        Random random = new Random(seed);
        List<Client> clients = new ArrayList<>();
        List<String> pushed = new ArrayList<>();
        AtomicInteger heldPushers = new AtomicInteger();
        for (int step = 0; step < 600; step++) {
            String key = random.nextBoolean() ? "a" : "b";
            switch (random.nextInt(24)) {
                case 0, 1 -> clients.add(new Client(key));
                case 2 -> clients.add(new Client(key, key.equals("a") ? "b" : "a"));
                case 3 -> {
                    pushed.add("e" + step);
                    redis.push(key, "e" + step);
                }
                case 4 -> {
                    String element = "e" + step;
                    pushed.add(element);
                    redis.data.commands.add(() -> redis.push(key, element));
                    heldPushers.incrementAndGet();
                    Countdown pusher = new Countdown(heldPushers::decrementAndGet);
                    queues.on(key).stream()
                            .filter(queue -> !queue.follow(null, 1, waiter -> true))
                            .forEach(queue -> queue.settle(pusher));
                    pusher.start();
                }
                case 5 -> pushed.remove(random.nextInt(4) == 0 ? redis.pop(key) : null);
                case 6 ->
                    clients.stream()
                            .skip(random.nextInt(clients.size() + 1))
                            .findFirst()
                            .ifPresent(client -> client.waiter.endWait(NIL, false));
                case 7 -> {
                    if (random.nextInt(8) == 0) {
                        redis.armed.clear();
                        redis.control.replies.add(() -> queues.forEach(WaitQueue::disarm));
                    } else if (random.nextInt(4) == 0) {
                        settle();
                        assertNoWaiterBesideData(clients);
                    }
                }
                case 8, 9, 10 -> manual.run();
                default -> step(redis.steps().get(random.nextInt(4)));
            }
        }
        settle();
        assertNoWaiterBesideData(clients);
        assertThat(heldPushers).hasValue(0);

        clients.forEach(client -> client.waiter.endWait(NIL, false));
        settle();
        assertThat(clients).allMatch(client -> client.answers.size() == 1 && client.ended);
        List<String> found = new ArrayList<>(answers(clients));
        found.removeIf("nil"::equals);
        redis.lists.values().forEach(found::addAll);
        assertThat(found).containsExactlyInAnyOrderElementsOf(pushed);
        manual.channel.advanceTimeBy(11, TimeUnit.SECONDS);
        passTime(0);
        assertThat(queues).as("open queues").isEmpty();
    }

    private void assertNoWaiterBesideData(List<Client> clients) {
        for (Client client : clients) {
            if (client.answers.isEmpty()) {
                assertThat(client.waiter.command.keys())
                        .allMatch(key -> redis.list(key).isEmpty());
            }
        }
    }
}
