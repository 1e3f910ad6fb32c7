package io.respool.route;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Makes one INFO of a cluster's: the first primary's, with the keyspace and the main totals summed over all. */
public final class ClusterInfo {
    private static final Pattern KEYSPACE = Pattern.compile("db0:keys=(\\d+),expires=(\\d+).*\r\n");
    private static final Pattern TOTAL =
            Pattern.compile("(?<=\n)(used_memory|used_memory_rss|maxmemory|connected_clients|blocked_clients"
                    + "|total_connections_received|total_commands_processed|instantaneous_ops_per_sec|rejected_connections|expired_keys"
                    + "|evicted_keys|keyspace_hits|keyspace_misses):(\\d+)");

    private ClusterInfo() {}

    public static String merge(List<String> infos) {
        String first = TOTAL.matcher(infos.get(0))
                .replaceAll(field ->
                        field.group(1) + ":" + sum(infos, Pattern.compile("\n" + field.group(1) + ":(\\d+)"), 1));
        long keys = sum(infos, KEYSPACE, 1);
        String keyspace =
                keys == 0 ? "" : "db0:keys=" + keys + ",expires=" + sum(infos, KEYSPACE, 2) + ",avg_ttl=0\r\n";
        return KEYSPACE.matcher(first)
                .replaceFirst("")
                .replace("# Keyspace\r\n", "# Keyspace\r\n" + keyspace)
                .replace("cluster_enabled:1", "cluster_enabled:0")
                .replace("_mode:cluster", "_mode:standalone");
    }

    private static long sum(List<String> infos, Pattern pattern, int group) {
        return infos.stream()
                .map(pattern::matcher)
                .filter(Matcher::find)
                .mapToLong(match -> Long.parseLong(match.group(group)))
                .sum();
    }
}
