package io.respool.transaction;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.link.Credentials;
import io.respool.link.Session;
import io.respool.net.ManualLoop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A commit against a model of one link to Redis, on which each exchange takes a few milliseconds. */
class CommitTest {
    private static final Session SESSION = new Session(Credentials.anonymous(), 0, 2, false);
    private static final Reply OK = Reply.of(Resp.OK);

    private final ManualLoop time = new ManualLoop();
    private Random random = new Random(0);

    /** A transaction that watches the key of its own name, and increments it. */
    private static final class Client implements Commit.Member {
        final String key;
        final List<String> outcomes = new ArrayList<>();
        Session session = SESSION;
        boolean real;

        /** Whether its key has changed, and whether its virtual watch has been told so. */
        boolean changed;

        boolean dirty;
        int runs;

        Client(String key) {
            this.key = key;
        }

        @Override
        public Session session() {
            return session;
        }

        @Override
        public Collection<WatchedKey> keysToWatch() {
            return real ? List.of() : List.of(new WatchedKey(SESSION.credentials(), 0, key));
        }

        @Override
        public boolean isWatched() {
            return true;
        }

        @Override
        public boolean mustAbort() {
            return dirty;
        }

        @Override
        public List<byte[]> commands() {
            return List.of(Commit.MULTI, body().get(0), Commit.EXEC);
        }

        @Override
        public List<byte[]> body() {
            return List.of(Resp.command("INCR", key));
        }

        @Override
        public boolean selects() {
            return false;
        }

        @Override
        public void abort() {
            outcomes.add("aborted");
        }

        @Override
        public void fail(Reply error) {
            outcomes.add(error.text());
        }

        @Override
        public void finish(List<Reply> replies) {
            Reply last = replies.get(replies.size() - 1);
            outcomes.add(
                    last.isLost()
                            ? "lost"
                            : last.isNull()
                                    ? "aborted"
                                    : last.isError()
                                            ? last.text()
                                            : last.elements().get(0).text());
        }

        @Override
        public void retry(Commit.Retry why) {
            outcomes.add(why.name());
        }
    }

    private final class Link implements Commit.Wire<Client> {
        final List<Client> clients;
        final List<String> sent = new ArrayList<>();
        final Set<String> watched = new HashSet<>();
        final List<Boolean> releases = new ArrayList<>();
        Reply prepared = OK;
        Reply queued = Reply.of(Resp.status("QUEUED"));
        Reply dropped;
        boolean touched;
        boolean exclusive;

        Link(Client... clients) {
            this.clients = List.of(clients);
        }

        void commit() {
            new Commit<>(
                            this,
                            clients,
                            (members, done) -> exchange(() -> {
                                members.forEach(member -> member.dirty |= member.changed);
                                return done;
                            }))
                    .start();
            time.advance(Duration.ofMillis(30));
        }

        /** Another client of Redis writes the key. */
        void change(Client client) {
            client.changed |= client.runs == 0;
            touched |= watched.contains(client.key);
        }

        private void exchange(Supplier<Runnable> inRedis) {
            later(4, () -> later(4, inRedis.get()));
        }

        void later(int mostMillis, Runnable task) {
            time.loop.after(TimeUnit.MILLISECONDS.toNanos(1 + random.nextInt(mostMillis)), task);
        }

        private List<List<String>> words(List<byte[]> commands) {
            assertThat(releases).as("releases before a command").isEmpty();
            List<List<String>> all = commands.stream()
                    .map(command -> Reply.of(command).elements().stream()
                            .map(Reply::text)
                            .toList())
                    .toList();
            all.forEach(words -> sent.add(String.join(" ", words)));
            return all;
        }

        @Override
        public Session session() {
            return SESSION;
        }

        @Override
        public void prepare(List<byte[]> commands, Consumer<List<Reply>> callback) {
            List<List<String>> all = words(commands);
            exchange(() -> {
                all.forEach(words -> watched.addAll(words.subList(1, words.size())));
                return () -> callback.accept(Collections.nCopies(all.size(), prepared));
            });
        }

        @Override
        public void setExclusive(boolean value) {
            exclusive = value;
        }

        @Override
        public void runAndRelease(Client member, boolean switched, Consumer<List<Reply>> callback) {
            run(member.commands(), switched, callback);
        }

        @Override
        public void shareAndRelease(
                List<byte[]> commands,
                List<Client> members,
                boolean switched,
                BiConsumer<Client, List<Reply>> results,
                Consumer<List<Reply>> callback) {
            run(commands, switched, replies -> {
                List<Reply> elements = replies.get(replies.size() - 1).elements();
                for (int i = 0; i < elements.size(); i++) {
                    results.accept(members.get(i), List.of(elements.get(i)));
                }
                callback.accept(replies);
            });
        }

        private void run(List<byte[]> commands, boolean switched, Consumer<List<Reply>> callback) {
            List<String> keys = words(commands).subList(1, commands.size() - 1).stream()
                    .map(words -> words.get(1))
                    .toList();
            releases.add(switched);
            exchange(() -> {
                List<Reply> replies = new ArrayList<>(List.of(OK));
                keys.forEach(key -> replies.add(queued));
                if (queued.isError()) {
                    replies.add(Reply.error("EXECABORT"));
                } else if (touched || (dropped != null && dropped.isNotSent())) {
                    replies.add(Reply.of(Resp.nullArray(2)));
                } else {
                    clients.forEach(client -> client.runs += Collections.frequency(keys, client.key));
                    replies.add(Reply.of(Resp.array(Resp.bulks(keys))));
                }
                return () -> callback.accept(dropped == null ? replies : Collections.nCopies(replies.size(), dropped));
            });
        }

        @Override
        public void unwatch(boolean switched) {
            sent.add("UNWATCH");
            releases.add(switched);
        }
    }

    @Test
    void aRealWatchNeedsOneExchange() {
        Client client = new Client("a");
        client.real = true;
        Link link = new Link(client);
        link.commit();
        assertThat(link.sent).containsExactly("MULTI", "INCR a", "EXEC");
        assertThat(client.outcomes).containsExactly("a");
    }

    @Test
    void aRealWatchInAnotherDatabaseKeepsOthersOffTheLinkAndSaysThatItHasSwitched() {
        Client client = new Client("a");
        client.real = true;
        client.session = new Session(SESSION.credentials(), 3, 2, false);
        Link link = new Link(client);
        link.commit();
        assertThat(link.sent).containsExactly("SELECT 3", "MULTI", "INCR a", "EXEC");
        assertThat(link.exclusive).isTrue();
        assertThat(link.releases).containsExactly(true);
    }

    @Test
    void virtualWatchesShareOneMultiAndEachGetsItsOwnResult() {
        Link link = new Link(new Client("a"), new Client("b"), new Client("c"));
        link.change(link.clients.get(1));
        link.commit();
        assertThat(link.sent).containsExactly("WATCH a b c", "MULTI", "INCR a", "INCR c", "EXEC");
        assertThat(link.clients.stream().flatMap(client -> client.outcomes.stream()))
                .containsExactly("a", "aborted", "c");
    }

    @Test
    void aRefusedWatchSendsNoTransaction() {
        Link link = new Link(new Client("a"));
        link.prepared = Reply.error("NOPERM no");
        link.commit();
        assertThat(link.sent).containsExactly("WATCH a", "UNWATCH");
        assertThat(link.clients.get(0).outcomes)
                .containsExactly("EXECABORT Transaction discarded because of: NOPERM no");
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void noConflictIsMissedAndWhatIsToldIsWhatHappened(long seed) {
        random = new Random(seed);
        Set<String> seen = new HashSet<>();
        for (int round = 0; round < 600; round++) {
            Link link = new Link(IntStream.rangeClosed(0, random.nextInt(4))
                    .mapToObj(i -> new Client("k" + i))
                    .toArray(Client[]::new));
            switch (random.nextInt(12)) {
                case 0 -> link.prepared = Reply.LOST;
                case 1 -> link.prepared = Reply.error("NOPERM no");
                case 2 -> link.queued = Reply.error("OOM no");
                case 3 -> link.queued = Reply.error("MOVED 1 127.0.0.1:1");
                case 4 -> link.dropped = Reply.LOST;
                case 5 -> link.dropped = Reply.notSent(NotSent.LEASE_LOST, "gone");
                case 6 -> link.dropped = Reply.notSent(NotSent.WITHDRAWN, "withdrawn");
                default -> {}
            }
            link.clients.stream()
                    .filter(client -> random.nextInt(3) == 0)
                    .forEach(client -> link.later(20, () -> link.change(client)));
            link.commit();
            assertThat(link.releases).as("round %d", round).hasSize(1);
            for (Client client : link.clients) {
                assertThat(client.outcomes).as("round %d", round).hasSize(1);
                String outcome = client.outcomes.get(0);
                assertThat(client.runs)
                        .as("runs in round %d, told %s", round, outcome)
                        .isBetween(
                                outcome.equals(client.key) ? 1 : 0,
                                !client.changed && Stream.of(client.key, "lost").anyMatch(outcome::equals) ? 1 : 0);
                seen.add(outcome);
            }
        }
        assertThat(seen).contains("k0", "k3", "aborted", "lost", "ABORTED_TOGETHER", "REFUSED_TOGETHER");
    }
}
