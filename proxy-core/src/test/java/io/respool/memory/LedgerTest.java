package io.respool.memory;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class LedgerTest {
    private static final long MB = 1 << 20;

    static LongStream seeds() {
        return LongStream.range(0, 50);
    }

    @Test
    void theAutomaticLimitFollowsTheHeap() {
        assertThat(new Ledger(128 * MB).limit()).isEqualTo(32 * MB);
        assertThat(new Ledger(332 * MB).limit()).isEqualTo(100 * MB);
        assertThat(new Ledger(64_000 * MB).limit()).isEqualTo(2048 * MB);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void keepsTheTotalOfAllLoopsAtTheLimitByClosingOnlyTheLargest(long seed) {
        Random random = new Random(seed);
        Ledger ledger = new Ledger(1024 * MB);
        ledger.limitTo(20 * MB);
        List<Book> books = List.of(new Book(ledger, task -> {}), new Book(ledger, task -> {}));
        List<Account> open = new ArrayList<>();
        List<Long> closedSizes = new ArrayList<>();
        for (int step = 0; step < 2000; step++) {
            if (open.size() < 40) {
                Account[] account = new Account[1];
                account[0] = books.get(random.nextInt(2)).open(held -> {
                    closedSizes.add(held);
                    open.remove(account[0]);
                    account[0].close();
                });
                open.add(account[0]);
            }
            Account account = open.get(random.nextInt(open.size()));
            account.charge(random.nextInt(20) == 0 ? -account.held() / 2 : random.nextInt(1 << random.nextInt(21)));
            int before = closedSizes.size();
            books.forEach(Book::closeEvicted);
            long largestLeft = open.stream().mapToLong(Account::held).max().orElse(0);
            assertThat(closedSizes.subList(before, closedSizes.size())).allMatch(held -> held >= largestLeft);
            assertThat(open.stream().mapToLong(Account::held).sum()).isLessThan(20 * MB + MB / 4);
        }
        assertThat(closedSizes).isNotEmpty();
    }
}
