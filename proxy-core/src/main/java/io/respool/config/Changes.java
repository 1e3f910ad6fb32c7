package io.respool.config;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Puts into words how two sets of settings differ. It gives no value, since some are secret. */
final class Changes {
    private Changes() {}

    static String describe(Settings old, Settings next) {
        List<String> changes = new ArrayList<>();
        Map<String, Settings> before = old.pools();
        Map<String, Settings> after = next.pools();
        after.forEach((name, pool) -> {
            Settings earlier = before.get(name);
            if (earlier == null) {
                changes.add("added pool " + name);
            } else {
                differing(earlier, pool, true)
                        .forEach(setting -> changes.add(pool.isNamedPool() ? setting + " of pool " + name : setting));
            }
        });
        before.keySet().stream()
                .filter(name -> !after.containsKey(name))
                .forEach(name -> changes.add("removed pool " + name));
        changes.addAll(differing(old, next, false));
        return changes.isEmpty() ? "no setting" : String.join(", ", changes);
    }

    private static List<String> differing(Settings old, Settings next, boolean perPool) {
        return Settings.declared().stream()
                .filter(setting ->
                        setting.perPool() == perPool && !old.get(setting).equals(next.get(setting)))
                .map(Setting::name)
                .toList();
    }
}
