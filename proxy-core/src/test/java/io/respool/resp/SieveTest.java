package io.respool.resp;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SieveTest {
    private final SplittableRandom random = new SplittableRandom(1);
    private final Sieve sieve = new Sieve();

    private String name(int longest) {
        byte[] bytes = new byte[random.nextInt(longest + 1)];
        random.nextBytes(bytes);
        return new String(bytes, Resp.BYTES);
    }

    /** What the scanner says of each command of a pipeline. */
    private List<Boolean> mayName(List<List<String>> commands, boolean any) {
        ByteBuf in = Unpooled.wrappedBuffer(
                Resp.concat(commands.stream().map(Resp::command).toList()));
        RequestScanner scanner = new RequestScanner(new Window());
        List<Boolean> verdicts = new ArrayList<>();
        for (int at = 0; at < in.writerIndex(); at = scanner.end()) {
            scanner.next(in, at, (bytes, offset, length) -> 1, Chunks.LIMITS, true);
            verdicts.add(scanner.mayName(at, sieve, any));
        }
        return verdicts;
    }

    @Test
    void noCommandThatNamesAMemberIsPassedOver() {
        List<List<String>> commands = new ArrayList<>();
        for (int i = 0; i < 300; i++) {
            String member = name(i % 20 == 0 ? 5000 : 40);
            sieve.add(member);
            List<String> command = new ArrayList<>(
                    Stream.generate(() -> name(120)).limit(1 + i % 6).toList());
            command.add(1 + random.nextInt(command.size()), member);
            commands.add(command);
        }
        assertThat(mayName(commands, true)).hasSize(300).containsOnly(true);
        assertThat(mayName(commands.stream().filter(each -> each.size() == 2).toList(), false))
                .containsOnly(true);
    }

    @Test
    void mostOtherCommandsAre() {
        List<List<String>> commands = new ArrayList<>();
        for (int i = 0; i < 100; i++) {
            sieve.add("queue:" + i + ":jobs");
            commands.add(List.of("LPUSH", "queue:" + (100 + i) + ":jobs", "queue:" + i + ":jobs"));
        }
        assertThat(mayName(commands, false).stream().filter(maybe -> maybe)).hasSizeLessThan(10);
    }

    @Test
    void aNameStaysUntilItHasBeenRemovedAsOftenAsAdded() {
        List<List<String>> push = List.of(List.of("LPUSH", "q", "job"));
        sieve.add("q");
        sieve.add("q");
        sieve.remove("q");
        assertThat(mayName(push, false)).containsExactly(true);
        sieve.remove("q");
        assertThat(mayName(push, false)).containsExactly(false);
    }
}
