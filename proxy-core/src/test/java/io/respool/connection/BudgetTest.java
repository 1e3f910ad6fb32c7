package io.respool.connection;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Address;
import io.respool.connection.Budget.Ghost;
import io.respool.connection.Budget.Use;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The budget is never passed, and what is lent never takes the room of a needed connection. */
class BudgetTest {
    private static final Address NODE = new Address("127.0.0.1", 1);

    /** A connection, as far as the budget knows it. */
    private static final class Place {
        final Use use;
        final boolean optional;
        boolean open;

        Place(Use use, boolean optional) {
            this.use = use;
            this.optional = optional;
        }
    }

    private static Budget budget(int limit, int loops) {
        return new Budgets(limit, 3 + loops).of(NODE);
    }

    @Test
    void underAnyHistoryOfLoansAndLosses() {
        for (int seed = 0; seed < 300; seed++) {
            Random random = new Random(seed);
            int loops = 1 + random.nextInt(4);
            int limit = 3 + loops + random.nextInt(5);
            Budget budget = budget(limit, loops);
            List<Place> places = new ArrayList<>();
            Stream.of(Use.CONTROL, Use.PUBSUB, Use.SPARE).forEach(use -> places.add(new Place(use, false)));
            Stream.generate(() -> new Place(Use.DATA, false)).limit(loops).forEach(places::add);

            for (int step = 0; step < 300; step++) {
                Place place = places.get(random.nextInt(places.size()));
                switch (random.nextInt(6)) {
                    case 0 -> {
                        Use use = random.nextBoolean() ? Use.DATA : Use.PUBSUB;
                        if (budget.lend(use)) {
                            places.add(new Place(use, true));
                        }
                    }
                    case 1 ->
                        close(budget, places, place, seed % 2 == 0 ? List.of() : List.of(new Ghost("" + step, "")));
                    case 2 -> budget.ghosts().stream().findFirst().ifPresent(budget::forget);
                    default -> open(budget, place, limit, seed);
                }
                assertThat(budget.total())
                        .isEqualTo(places.stream().filter(each -> each.open).count());
                assertThat(places.stream()
                                .filter(each -> each.open && each.optional)
                                .count())
                        .as("seed %d", seed)
                        .isLessThanOrEqualTo(limit - 3L - loops);
            }
            assertThat(budget.peak()).isLessThanOrEqualTo(limit);
        }
    }

    private static void open(Budget budget, Place place, int limit, int seed) {
        if (place.open) {
            return;
        }
        int ghosts = budget.ghosts().size();
        boolean noKiller = budget.total() == budget.byUse().getOrDefault("data", 0);
        place.open = budget.acquire(place.use, place.optional);
        if (!place.optional && ghosts == 0) {
            assertThat(place.open).as("a needed connection, seed %d", seed).isTrue();
        }
        if (place.open && !(place.use == Use.CONTROL && noKiller)) {
            assertThat(budget.total() + ghosts).as("seed %d", seed).isLessThanOrEqualTo(limit);
        }
    }

    private static void close(Budget budget, List<Place> places, Place place, List<Ghost> left) {
        if (place.open) {
            budget.release(place.use, left);
            place.open = false;
        }
        if (place.optional) {
            budget.giveBack(place.use);
            places.remove(place);
        }
    }

    @Test
    void anOwnConnectionTakesADataConnectionsPlaceOnceThatHasClosed() {
        Budget budget = budget(5, 1);
        assertThat(budget.lend(Use.DATA) && budget.acquire(Use.DATA, true)).isTrue();
        assertThat(budget.lend(Use.DATA)).isFalse();

        assertThat(budget.lend(Use.PUBSUB)).isTrue();
        assertThat(budget.lend(Use.PUBSUB)).isFalse();
        assertThat(budget.isOverdrawn(Use.DATA)).isTrue();
        assertThat(budget.isOverdrawn(Use.PUBSUB)).isFalse();
        assertThat(budget.acquire(Use.PUBSUB, true)).isFalse();

        budget.release(Use.DATA, List.of());
        budget.giveBack(Use.DATA);
        assertThat(budget.acquire(Use.PUBSUB, true)).isTrue();
    }

    @Test
    void aSmallerBudgetAsksForItsLoansBack() {
        Budgets all = new Budgets(6, 4);
        Budget budget = all.of(NODE);
        assertThat(budget.lend(Use.PUBSUB)).isTrue();

        all.limitTo(4);

        assertThat(budget.isOverdrawn(Use.PUBSUB)).isTrue();
    }

    @Test
    void dataLeavesToControlTheLastPlaceThatGhostsLeave() {
        Budget budget = budget(4, 1);
        for (int i = 0; i < 2; i++) {
            assertThat(budget.acquire(Use.DATA, false)).isTrue();
            budget.release(Use.DATA, List.of(new Ghost("" + i, "")));
        }

        assertThat(budget.acquire(Use.DATA, false)).isTrue();
        assertThat(budget.acquire(Use.DATA, false)).isFalse();
        assertThat(budget.acquire(Use.CONTROL, false)).isTrue();
    }

    @Test
    void controlOpensBesideGhostsOnlyWhenNothingElseCouldKillThem() {
        Budget budget = budget(4, 1);
        assertThat(budget.acquire(Use.PUBSUB, false)).isTrue();
        for (int i = 0; i < 3; i++) {
            assertThat(budget.acquire(Use.DATA, false)).isTrue();
            budget.release(Use.DATA, List.of(new Ghost("" + i, "")));
        }
        assertThat(budget.acquire(Use.CONTROL, false)).isFalse();

        budget.release(Use.PUBSUB, List.of(new Ghost("last", "")));

        assertThat(budget.acquire(Use.DATA, false)).isFalse();
        assertThat(budget.acquire(Use.CONTROL, false)).isTrue();
    }

    @Test
    void aStrangerCountsInEveryBudgetAndLeavesRoomForControl() {
        Budgets all = new Budgets(4, 4);
        Budget node = all.of(NODE);
        assertThat(node.acquire(Use.DATA, false) && node.acquire(Use.PUBSUB, false))
                .isTrue();

        assertThat(all.ofStranger(() -> false).acquire(Use.CONTROL, false)).isTrue();
        assertThat(all.ofStranger(() -> false).acquire(Use.CONTROL, false)).isFalse();

        assertThat(node.acquire(Use.CONTROL, false)).isTrue();
        assertThat(node.acquire(Use.SPARE, false)).isFalse();
    }
}
