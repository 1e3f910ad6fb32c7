package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Threads that each play one client. Closing it stops them, waits for them, and throws the first failure. */
public final class Crowd implements AutoCloseable {
    private final List<CompletableFuture<Void>> members = new ArrayList<>();
    private final List<AtomicLong> rounds = new ArrayList<>();
    private volatile boolean stopping;

    /** Runs the task once on each of that many threads, and waits for all. */
    public static void run(int size, IntConsumer task) {
        try (Crowd crowd = new Crowd()) {
            IntStream.range(0, size).forEach(index -> crowd.start(() -> task.accept(index)));
        }
    }

    /** Starts that many threads, each repeating its own round until the crowd is closed. */
    public static Crowd repeat(int size, IntFunction<Runnable> roundOf) {
        Crowd crowd = new Crowd();
        for (Runnable round : IntStream.range(0, size).mapToObj(roundOf).toList()) {
            AtomicLong done = new AtomicLong();
            crowd.rounds.add(done);
            crowd.start(() -> {
                while (!crowd.stopping) {
                    round.run();
                    done.incrementAndGet();
                }
            });
        }
        return crowd;
    }

    /** Clients that each count on a key of their own, and fail on an error or a lost, repeated or foreign reply. */
    public static Crowd counting(int size, Supplier<RespClient> connect) {
        return repeat(size, index -> {
            RespClient client = connect.get();
            AtomicLong count = new AtomicLong();
            String incr = "INCR count:" + index;
            return () -> {
                assertThat(client.ok("INCR", "count:" + index).integer()).isEqualTo(count.incrementAndGet());
                List<Reply> replies = client.pipeline("ECHO " + index, "MULTI", incr, "EXEC");
                assertThat(replies.get(0).text()).isEqualTo("" + index);
                assertThat(replies.get(3).raw()).isEqualTo("*1\r\n:" + count.incrementAndGet() + "\r\n");
            };
        });
    }

    private void start(Runnable task) {
        members.add(CompletableFuture.runAsync(task, work -> {
            Thread thread = new Thread(work, "crowd-" + members.size());
            thread.setDaemon(true);
            thread.start();
        }));
    }

    /** Waits until every thread has done that many more rounds. */
    public void awaitRounds(int more) {
        List<Long> goals = rounds.stream().map(done -> done.get() + more).toList();
        for (int i = 0; i < goals.size(); i++) {
            int index = i;
            eventually(() -> {
                members.get(index).getNow(null);
                assertThat(rounds.get(index))
                        .as("rounds of client %d", index)
                        .hasValueGreaterThanOrEqualTo(goals.get(index));
            });
        }
    }

    @Override
    public void close() {
        stopping = true;
        CompletableFuture.allOf(members.toArray(CompletableFuture<?>[]::new)).join();
    }
}
