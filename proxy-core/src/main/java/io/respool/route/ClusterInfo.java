package io.respool.route;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Makes one INFO of a cluster's: the first primary's, with the keyspace and the main totals summed over all. */
public final class ClusterInfo {
    private static final Pattern KEYSPACE = Pattern.compile("(?<=\n)db(\\d+):keys=(\\d+),expires=(\\d+).*\r\n");
    private static final Pattern TOTAL =
            Pattern.compile("(?<=\n)(used_memory|used_memory_rss|maxmemory|connected_clients|blocked_clients"
                    + "|total_connections_received|total_commands_processed|instantaneous_ops_per_sec|rejected_connections|expired_keys"
                    + "|evicted_keys|keyspace_hits|keyspace_misses):(\\d+)");

    private ClusterInfo() {}

    public static String merge(List<String> infos) {
        String first = TOTAL.matcher(infos.get(0))
                .replaceAll(
                        field -> field.group(1) + ":" + sum(infos, Pattern.compile("\n" + field.group(1) + ":(\\d+)")));
        return KEYSPACE.matcher(first)
                .replaceAll("")
                .replace("# Keyspace\r\n", "# Keyspace\r\n" + keyspace(infos))
                .replace("cluster_enabled:1", "cluster_enabled:0")
                .replace("_mode:cluster", "_mode:standalone");
    }

    private static String keyspace(List<String> infos) {
        Map<Integer, Long> keys = new TreeMap<>();
        Map<Integer, Long> expires = new HashMap<>();
        infos.stream().flatMap(info -> KEYSPACE.matcher(info).results()).forEach(line -> {
            int db = Integer.parseInt(line.group(1));
            keys.merge(db, Long.parseLong(line.group(2)), Long::sum);
            expires.merge(db, Long.parseLong(line.group(3)), Long::sum);
        });
        return keys.keySet().stream()
                .map(db -> "db" + db + ":keys=" + keys.get(db) + ",expires=" + expires.get(db) + ",avg_ttl=0\r\n")
                .collect(Collectors.joining());
    }

    private static long sum(List<String> infos, Pattern pattern) {
        return infos.stream()
                .map(pattern::matcher)
                .filter(Matcher::find)
                .mapToLong(match -> Long.parseLong(match.group(1)))
                .sum();
    }
}
