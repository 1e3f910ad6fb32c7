package io.respool.discovery;

import io.respool.config.Address;
import io.respool.route.Slots;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Reads the output of CLUSTER NODES, which unlike CLUSTER SLOTS also lists a new primary that is importing its first slot. */
final class ClusterNodes {
    /**
     * One line.
     *
     * @param hostName the name that it announces beside its address; may be empty
     * @param targets the ids of the nodes that it is moving slots to, which only its own output tells
     */
    record Entry(
            String id,
            Address address,
            String hostName,
            Set<String> flags,
            String primaryId,
            long epoch,
            BitSet slots,
            Set<String> targets) {
        boolean isPrimary() {
            return flags.contains("master");
        }

        boolean isFailing() {
            return flags.contains("fail") || flags.contains("fail?");
        }
    }

    private ClusterNodes() {}

    /** The host is that of the node that was asked, which may not know its own. */
    static List<Entry> parse(String output, String askedHost) {
        List<Entry> entries = new ArrayList<>();
        for (String line : output.lines().toList()) {
            String[] fields = line.split(" ", -1);
            Set<String> flags = fields.length < 8 ? Set.of("noaddr") : Set.of(fields[2].split(",", -1));
            if (flags.contains("noaddr") || flags.contains("handshake")) {
                continue;
            }
            String[] names = fields[1].split(",", -1);
            String endpoint = names[0].replaceFirst("@.*", "");
            int colon = endpoint.lastIndexOf(':');
            Address address = new Address(
                    colon == 0 ? askedHost : endpoint.substring(0, colon),
                    Integer.parseInt(endpoint.substring(colon + 1)));
            BitSet slots = new BitSet(Slots.COUNT);
            Set<String> targets = new HashSet<>();
            for (int i = 8; i < fields.length; i++) {
                if (!fields[i].startsWith("[")) {
                    String[] range = fields[i].split("-", -1);
                    slots.set(Integer.parseInt(range[0]), Integer.parseInt(range[range.length - 1]) + 1);
                } else if (fields[i].contains("->-")) {
                    targets.add(fields[i].replaceAll(".*->-|]", ""));
                }
            }
            entries.add(new Entry(
                    fields[0],
                    address,
                    names.length > 1 ? names[1] : "",
                    flags,
                    fields[3],
                    Long.parseLong(fields[6]),
                    slots,
                    targets));
        }
        return entries;
    }
}
