package io.respool.transaction;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.link.Credentials;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SharingTest {
    /** Watches and writes one key, and counts how often it is looked at. */
    private record Writer(int number, String key, AtomicLong looks) implements Sharing.Candidate {
        @Override
        public boolean mustAbort() {
            looks.incrementAndGet();
            return false;
        }

        @Override
        public Collection<WatchedKey> keysToWatch() {
            return List.of(new WatchedKey(Credentials.anonymous(), 0, key));
        }

        @Override
        public List<String> keysIfShared() {
            return List.of(key);
        }
    }

    @Test
    void aLongLineOnOneKeyCommitsInItsOrderWithBoundedWorkForEach() {
        AtomicLong looks = new AtomicLong();
        List<Writer> all = IntStream.range(0, 4000)
                .mapToObj(i -> new Writer(i, "k", looks))
                .toList();
        Deque<Writer> waiting = new ArrayDeque<>(all);
        List<Writer> committed = new ArrayList<>();

        while (!waiting.isEmpty()) {
            List<Writer> members = Sharing.takeMembers(waiting, new ArrayList<>());
            assertThat(members).hasSize(1);
            committed.addAll(members);
        }

        assertThat(committed).isEqualTo(all);
        assertThat(looks.get()).isLessThanOrEqualTo(256L * all.size());
    }
}
