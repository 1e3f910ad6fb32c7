package io.respool.bench.generator;

import io.respool.bench.measure.RunFailure;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.TimeUnit;

/**
 * Workers in BRPOP on one list. A request is a job, timed from its push until a worker has it.
 *
 * @param inFlight how many jobs are under way: each one that arrives is replaced by another
 * @param pause how long after that, which gives the worker time to block again
 */
public record JobQueue(int workers, int inFlight, Duration pause) implements Traffic {
    private static final int PRODUCERS = 10;
    private static final String JOB = "j".repeat(64);

    /** Workers blocked on lists that stay empty. */
    public static Traffic waiting(int workers, int lists) {
        return session -> {
            String prefix = freshName();
            List<Connection> connections = session.open(workers, client -> Trip.PING);
            for (int i = 0; i < workers; i++) {
                Connection worker = connections.get(i);
                Trip pop = pop(prefix + ":" + i % lists);
                session.loop()
                        .execute(() -> worker.send(pop, () -> {
                            throw new RunFailure("delivered a job that nobody pushed");
                        }));
            }
        };
    }

    @Override
    public void start(Session session) {
        Flow flow = new Flow(session, freshName(), session.open(PRODUCERS, client -> Trip.PING), pause);
        List<Connection> connections = session.open(workers, client -> Trip.PING);
        session.loop().execute(() -> {
            connections.forEach(flow::work);
            for (int i = 0; i < inFlight; i++) {
                flow.push();
            }
        });
    }

    /** A name of this run's own, as a proxy may not yet have noticed that the last run's workers are gone. */
    private static String freshName() {
        return "jobs:" + UUID.randomUUID();
    }

    private static Trip pop(String list) {
        return Trip.of(Reply.exactly(Reply.array(list, JOB)), "BRPOP", list, "0");
    }

    private static final class Flow {
        private final Session session;
        private final List<Connection> producers;
        private final Duration pause;
        private final Trip push;
        private final Trip pop;
        private final Queue<Long> pushedAt = new ArrayDeque<>();
        private int turn;

        Flow(Session session, String list, List<Connection> producers, Duration pause) {
            this.session = session;
            this.producers = producers;
            this.pause = pause;
            this.push = Trip.of(Reply.INTEGER, "LPUSH", list, JOB);
            this.pop = pop(list);
        }

        void push() {
            if (session.tryBegin()) {
                pushedAt.add(System.nanoTime());
                turn = (turn + 1) % producers.size();
                producers.get(turn).send(push, () -> {});
            }
        }

        void work(Connection worker) {
            worker.send(pop, () -> {
                Long since = pushedAt.poll();
                if (since == null) {
                    throw new RunFailure("delivered more jobs than were pushed");
                }
                session.end(1, since);
                work(worker);
                if (pause.isZero()) {
                    push();
                } else {
                    session.loop().schedule(this::push, pause.toNanos(), TimeUnit.NANOSECONDS);
                }
            });
        }
    }
}
