package io.respool.memory;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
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
        Share share = ledger.openShare();
        List<Subledger> subledgers = List.of(subledger(share), subledger(share));
        List<Account> open = new ArrayList<>();
        List<Long> closedSizes = new ArrayList<>();
        for (int step = 0; step < 2000; step++) {
            if (open.size() < 40) {
                Account[] account = new Account[1];
                account[0] = subledgers.get(random.nextInt(2)).open(held -> {
                    closedSizes.add(held);
                    open.remove(account[0]);
                    account[0].close();
                });
                open.add(account[0]);
            }
            Account account = open.get(random.nextInt(open.size()));
            account.charge(random.nextInt(20) == 0 ? -account.held() / 2 : random.nextInt(1 << random.nextInt(21)));
            int before = closedSizes.size();
            subledgers.forEach(Subledger::closeEvicted);
            long largestLeft = open.stream().mapToLong(Account::held).max().orElse(0);
            assertThat(closedSizes.subList(before, closedSizes.size())).allMatch(held -> held >= largestLeft);
            assertThat(open.stream().mapToLong(Account::held).sum()).isLessThan(20 * MB + MB / 4);
        }
        assertThat(closedSizes).isNotEmpty();
    }

    private static Subledger subledger(Share share) {
        return new Subledger(share, new Evictions(task -> {}, () -> 0));
    }

    private static Ledger ofMegabytes(long megabytes) {
        Ledger ledger = new Ledger(1024 * MB);
        ledger.limitTo(megabytes * MB);
        return ledger;
    }

    private static Account holding(Subledger subledger, long megabytes, boolean onlyCopy) {
        Account account = subledger.open(held -> {});
        account.setOnlyCopy(onlyCopy);
        account.charge(megabytes * MB);
        return account;
    }

    private static List<Account> megabyteEach(Subledger subledger, int count) {
        return Stream.generate(() -> holding(subledger, 1, false)).limit(count).toList();
    }

    @Test
    void aPoolBorrowsWhatIsFreeAndGivesItBackDownToItsShare() {
        Ledger ledger = ofMegabytes(20);
        Subledger a = subledger(ledger.openShare());
        Subledger b = subledger(ledger.openShare());
        List<Account> borrowers = megabyteEach(a, 20);
        assertThat(borrowers).noneMatch(Account::isEvicted);
        assertThat(b.isTight()).isFalse();

        Account large = holding(b, 10, false);
        assertThat(large.isEvicted()).isFalse();
        assertThat(borrowers).filteredOn(Account::isEvicted).hasSize(10);

        assertThat(large.charge(MB)).isFalse();
        assertThat(borrowers).filteredOn(Account::isEvicted).hasSize(10);
    }

    @Test
    void anOnlyCopyGoesLastButLeavesTheRestAFloor() {
        Subledger subledger = subledger(ofMegabytes(20).openShare());
        List<Account> rest = megabyteEach(subledger, 20);

        Account job = holding(subledger, 15, true);
        assertThat(job.isEvicted()).isFalse();
        assertThat(rest).filteredOn(Account::isEvicted).hasSize(15);

        assertThat(job.charge(MB)).isFalse();
        assertThat(rest).filteredOn(Account::isEvicted).hasSize(15);
    }

    @Test
    void aStoppedPoolHoldsNothingWhateverItsAccountsDo() {
        Ledger ledger = ofMegabytes(20);
        Share staying = ledger.openShare();
        Subledger stopped = subledger(ledger.openShare());
        Account leftOpen = holding(stopped, 5, false);

        stopped.share.close();
        leftOpen.charge(MB);
        holding(stopped, 5, false).close();

        assertThat(ledger.total()).isZero();
        assertThat(staying.bytes()).isEqualTo(20 * MB);
    }
}
