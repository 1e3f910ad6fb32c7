package io.respool.link;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.buffer.Unpooled;
import io.respool.command.Command;
import io.respool.net.ManualLoop;
import io.respool.resp.Outcome;
import io.respool.resp.ProtocolException;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Each exchange gets its own replies and no byte of another's, however they are cut into reads or forged. */
class ReplyMatcherTest {
    private static final String REFUSED_ECHO = "-BUSY Redis is busy running a script.\r\n";
    private static final List<String> FORGERIES = List.of(
            "-ERR x\r\n+stray\r\n",
            "-ERR x\r\n+stray\r\n-ERR more\r\n",
            "+OK\r\n$900000\r\n",
            "*2\r\n+x\r\n*1000\r\n:1\r\n",
            "-ERR x\r\nnot a frame\r\n",
            "-ERR x\r\n>1\r\n+push\r\n");

    private final ManualLoop manual = new ManualLoop();
    private final List<String> pushes = new ArrayList<>();
    private final List<String> refusals = new ArrayList<>();

    /** What the server has still to send. */
    private final StringBuilder wire = new StringBuilder();

    private boolean takesPushes;

    private final ReplyMatcher.Listener listener = new ReplyMatcher.Listener() {
        @Override
        public boolean takesPushes() {
            return takesPushes;
        }

        @Override
        public boolean push(Reply frame) {
            return pushes.add(new String(frame.bytes(), Resp.BYTES));
        }

        @Override
        public void skipped(byte[] head) {
            pushes.add("skipped " + new String(head, 0, 8, Resp.BYTES));
        }

        @Override
        public void refused(Refusal refusal, boolean certain) {
            refusals.add(refusal + (certain ? "" : "?"));
        }
    };

    private ReplyMatcher matcher = newMatcher();

    private ReplyMatcher newMatcher() {
        return new ReplyMatcher(manual.loop, listener, true, probe -> {
            matcher.expect(probe, null);
            wire.append("-ERR unknown command '"
                    + Reply.of(probe.request).elements().get(0).text() + "'\r\n");
        });
    }

    @AfterEach
    void nothingStaysInFlight() {
        matcher.abandon();
        assertThat(manual.loop.counters.inFlight).isZero();
    }

    private static String bulk(String value) {
        return "$" + value.length() + "\r\n" + value + "\r\n";
    }

    private Recorded plain(int commands, String replies) {
        Recorded exchange = new Recorded(commands);
        matcher.expect(exchange, null);
        wire.append(replies);
        return exchange;
    }

    private Recorded fenced(int commands, String replies, boolean echoRefused) {
        Recorded exchange = new Recorded(commands);
        exchange.forClient(Command.FENCED, Credentials.anonymous());
        matcher.expect(exchange, null);
        String nonce = Reply.of(Objects.requireNonNull(exchange.fence).command())
                .elements()
                .get(1)
                .text();
        wire.append(replies).append(echoRefused ? REFUSED_ECHO : bulk(nonce));
        return exchange;
    }

    private void read(int length) {
        int taken = Math.min(length, wire.length());
        byte[] bytes = wire.substring(0, taken).getBytes(Resp.BYTES);
        wire.delete(0, taken);
        matcher.read(Unpooled.wrappedBuffer(bytes));
    }

    /** Reads all in pieces of random sizes, and then lets the link's tick look for a swallowed fence. */
    private void readAll(Random random) {
        int longest = List.of(3, 200, 70_000).get(wire.length() > 5000 ? 2 : random.nextInt(3));
        for (int ticks = 0; ticks < 50 && !matcher.isEmpty(); ticks++) {
            while (wire.length() > 0) {
                read(1 + random.nextInt(random.nextBoolean() ? longest : Math.min(longest, 60)));
            }
            matcher.checkStalledFence();
        }
    }

    private static String anyReply(Random random, int owner) {
        return switch (random.nextInt(12)) {
            case 0, 1 -> "-ERR of " + owner + "\r\n";
            case 2, 3 -> "*2\r\n+OK\r\n" + bulk("in an array of " + owner);
            case 4 -> "%1\r\n:" + owner + "\r\n_\r\n";
            case 5 -> bulk("\r\n-ERR inside a value of " + owner);
            case 6 -> bulk(("<" + owner + ">").repeat(random.nextInt(20_000)));
            default -> ":" + owner + "\r\n";
        };
    }

    private static String anyReplies(Random random, int owner, int commands) {
        return String.join(
                "",
                IntStream.range(0, commands)
                        .mapToObj(i -> anyReply(random, owner))
                        .toList());
    }

    @Test
    void everyExchangeGetsExactlyItsOwnBytes() {
        for (int seed = 0; seed < 300; seed++) {
            Random random = new Random(seed);
            boolean forging = seed % 3 == 1;
            boolean refusing = seed % 3 == 2;
            Map<Recorded, String> expected = new LinkedHashMap<>();
            for (int owner = 0; owner < 8; owner++) {
                int commands = 1 + random.nextInt(3);
                String replies = anyReplies(random, owner, commands);
                if (random.nextBoolean()) {
                    expected.put(plain(commands, replies), replies);
                } else if (forging && random.nextBoolean()) {
                    replies = FORGERIES.get(random.nextInt(FORGERIES.size())) + replies;
                    expected.put(fenced(commands + 1, replies, false), replies);
                } else {
                    expected.put(fenced(commands, replies, refusing && random.nextBoolean()), replies);
                }
            }

            readAll(random);

            for (var each : expected.entrySet()) {
                assertThat(each.getKey().outcomes).as("seed %d", seed).containsExactly(Outcome.ANSWERED);
                assertThat(each.getKey().bytes.toString().equals(each.getValue()))
                        .as("seed %d", seed)
                        .isTrue();
                assertThat(each.getKey().held).isZero();
            }
        }
    }

    @Test
    void aForgeryWhoseFenceIsRefusedMayCostTheLinkButGetsNobodyElsesBytes() {
        for (int seed = 0; seed < 100; seed++) {
            Random random = new Random(seed);
            String own = FORGERIES.get(random.nextInt(FORGERIES.size())) + bulk("x".repeat(random.nextInt(90_000)));
            Recorded forger = fenced(2, own, true);
            String secret = bulk("secret".repeat(20_000));
            List<Recorded> others = List.of(plain(1, secret), plain(1, secret));
            try {
                readAll(random);
            } catch (ProtocolException e) {
                wire.setLength(0);
            }
            matcher.abandon();
            matcher = newMatcher();

            assertThat(own.startsWith(forger.bytes.toString()))
                    .as("seed %d", seed)
                    .isTrue();
            assertThat(others).allMatch(other -> secret.startsWith(other.bytes.toString()));
            assertThat(forger.held).isZero();
        }
    }

    @Test
    void aLargeFencedReplyStreamsAndHoldsLittle() {
        String reply = bulk("x".repeat(2_000_000));
        Recorded script = fenced(1, reply, false);
        script.mostHeld = 0;

        IntStream.range(0, 20).forEach(i -> read(50_000));
        assertThat(script.bytes.length()).isGreaterThan(1_000_000 - FencedReplies.SMALL_BYTES);
        readAll(new Random(0));

        assertThat(script.outcomes).containsExactly(Outcome.ANSWERED);
        assertThat(script.bytes.toString().equals(reply)).isTrue();
    }

    @Test
    void whatFollowsAnErrorLineIsHeldAndARefusalLosesThatExchangeAlone() {
        for (boolean echoRefused : List.of(false, true)) {
            Recorded greedy = fenced(1, "*2\r\n-ERR x\r\n" + bulk("x".repeat(2_000_000)), echoRefused);
            greedy.mostHeld = 100_000;
            Recorded next = plain(1, ":1\r\n");

            readAll(new Random(0));

            assertThat(greedy.outcomes).containsExactly(Outcome.LOST);
            assertThat(greedy.held).isZero();
            assertThat(next.bytes).hasToString(":1\r\n");
        }
    }

    @Test
    void exchangesThatAreGivenUpAtAnyByteLeaveTheOthersTheirReplies() {
        for (int seed = 0; seed < 100; seed++) {
            Random random = new Random(seed);
            Map<Recorded, String> kept = new LinkedHashMap<>();
            List<Recorded> all = new ArrayList<>();
            for (int owner = 0; owner < 6; owner++) {
                String replies = anyReplies(random, owner, 2);
                all.add(random.nextBoolean() ? plain(2, replies) : fenced(2, replies, false));
                if (random.nextBoolean()) {
                    kept.put(all.get(owner), replies);
                }
            }
            read(random.nextInt(wire.length()));

            matcher.giveUp(exchange -> !kept.containsKey(exchange));
            List<String> before =
                    all.stream().map(each -> each.bytes.toString()).toList();
            readAll(random);

            for (Recorded each : all) {
                assertThat(each.outcomes).as("seed %d", seed).hasSize(1);
                assertThat(each.bytes.toString().equals(kept.getOrDefault(each, before.get(all.indexOf(each)))))
                        .as("seed %d", seed)
                        .isTrue();
            }
            assertThat(matcher.isEmpty()).isTrue();
        }
    }

    @Test
    void followersShareTheReplyTheErrorAndTheCount() {
        Recorded leader = new Recorded(1);
        Recorded follower = new Recorded(1);
        leader.follower = follower;
        matcher.expect(leader, null);
        assertThat(manual.loop.counters.inFlight).isEqualTo(2);

        wire.append("-WRONGTYPE no\r\n");
        readAll(new Random(0));

        assertThat(follower.bytes).hasToString("-WRONGTYPE no\r\n");
        assertThat(follower.errors).containsExactly(0);
        assertThat(follower.outcomes).containsExactly(Outcome.ANSWERED);
    }

    @Test
    void aScriptsRefusalIsNeverCertain() {
        plain(1, "-OOM command not allowed\r\n");
        fenced(1, "-READONLY this account is frozen\r\n", false);
        plain(1, "-OOMPH other\r\n");

        read(1000);

        assertThat(refusals).containsExactly("OOM", "READONLY?");
    }

    @Test
    void pushesBetweenRepliesGoToTheListenerAndOneTooLargeIsSkipped() {
        takesPushes = true;
        manual.ledger.limitTo(100_000);
        String small = ">2\r\n+a\r\n+b\r\n";
        for (int seed = 0; seed < 20; seed++) {
            pushes.clear();
            wire.append(small);
            Recorded first = plain(2, ":1\r\n>1\r\n" + bulk("x".repeat(seed % 2 * 300_000)) + ":2\r\n");
            Recorded script = fenced(1, ":3\r\n" + small, false);

            readAll(new Random(seed));

            assertThat(first.bytes).hasToString(":1\r\n:2\r\n");
            assertThat(script.bytes).hasToString(":3\r\n");
            assertThat(pushes).containsExactly(small, seed % 2 == 0 ? ">1\r\n$0\r\n\r\n" : "skipped >1\r\n$300", small);
        }
    }

    @Test
    void aReplyThatNothingAskedForEndsTheLink() {
        wire.append(":1\r\n");

        assertThatThrownBy(() -> read(10)).isInstanceOf(ProtocolException.class);
    }
}
