package io.respool.activity;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;

class GroupsTest {
    private final Groups names = new Groups("name");

    private void use(String name, boolean busy, long period) {
        names.admit(name, busy, period).add(period, 1, 0, 0, 0, 0);
    }

    @Test
    void labelsAreBoundedAndNoCommandIsLost() {
        for (int i = 0; i < 1000; i++) {
            use("worker-" + i, i % 2 == 0, 0);
        }
        assertThat(names.snapshot(Map.of(), 0)).hasSize(Groups.CAPACITY + 1).containsKey("(other names)");
        assertThat(names.snapshot(Map.of(), 0).values().stream()
                        .mapToLong(use -> use.commands())
                        .sum())
                .isEqualTo(1000);
    }

    @Test
    void aBusyClientGetsAPlaceAfterManyQuietOnes() {
        for (int i = 0; i < 1000; i++) {
            use("quiet-" + i, false, 0);
        }
        use("busy", true, 0);
        assertThat(names.snapshot(Map.of(), 0)).containsKey("busy").doesNotContainKey("quiet-999");
    }

    @Test
    void aNameThatIsLongIdleGivesUpItsPlace() {
        for (int i = 0; i < 1000; i++) {
            use("old-" + i, true, 0);
        }
        use("old-0", true, 400);
        use("new", false, 400);
        assertThat(names.snapshot(Map.of(), 0)).containsOnlyKeys("old-0", "new", "(other names)");
    }

    @Test
    void aRateFollowsRecentCommandsOnly() {
        Group group = names.admit("web", false, 0);
        group.add(10, 1000, 0, 0, 0, 0);
        group.add(11, 500, 0, 0, 0, 0);
        group.add(10, 1500, 0, 0, 0, 0);
        assertThat(group.use(0, 23_000_000_000L).perSecond()).isEqualTo(1000);
        assertThat(group.use(0, 26_000_000_000L).perSecond()).isZero();
    }
}
