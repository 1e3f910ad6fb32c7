package io.respool.fanout;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.net.Loop;
import io.respool.net.ManualLoop;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Messages on their way to a loop that has fallen behind. */
class FanOutTest {
    private final ManualLoop home = new ManualLoop();
    private final ManualLoop behind = new ManualLoop();
    private final FanOut fanOut = new FanOut(home.loop, List.of(behind.loop));

    private final class Client implements Recipient {
        final Audience<Recipient> source = new Audience<>();
        final List<Integer> lengths = new ArrayList<>();
        boolean cutOff;

        Client() {
            source.add(this);
        }

        void publish(int bytes) {
            byte[] frame = new byte[bytes];
            Arrays.fill(frame, (byte) '+');
            fanOut.send(source, frame, true);
            home.run();
        }

        @Override
        public Loop loop() {
            return behind.loop;
        }

        @Override
        public void deliver(Message message) {
            lengths.add(message.frame(2).length);
        }

        @Override
        public void cutOff() {
            cutOff = true;
        }
    }

    @Test
    void theLedgerTakesTheLargestSourceAndLeavesTheRestInOrder() {
        home.ledger.limitTo(1 << 20);
        Client quiet = new Client();
        Client loud = new Client();
        int sent = 0;
        while (!loud.cutOff && sent < 100) {
            quiet.publish(++sent);
            loud.publish(100_000);
        }
        assertThat(sent).as("messages until the limit").isBetween(10, 12);
        behind.run();
        assertThat(loud.lengths).isEmpty();
        assertThat(quiet.cutOff).isFalse();
        assertThat(quiet.lengths).hasSize(sent).isSorted();
    }

    @Test
    void whatHasBeenDeliveredIsNoLongerCharged() {
        home.ledger.limitTo(1 << 20);
        Client client = new Client();
        for (int round = 0; round < 20; round++) {
            client.publish(600_000);
            assertThat(home.loop.subledger.isTight()).isTrue();
            behind.run();
            home.run();
            assertThat(home.loop.subledger.isTight()).isFalse();
        }
        assertThat(client.cutOff).isFalse();
        assertThat(client.lengths).hasSize(20);
    }
}
