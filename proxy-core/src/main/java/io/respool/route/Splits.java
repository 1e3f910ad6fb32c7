package io.respool.route;

import io.respool.command.Command;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Splits the commands that may span slots into one command for each slot. The parts are not atomic together. */
public final class Splits {
    private Splits() {}

    /** The plan for a command whose keys, at those positions, are in several slots. */
    public static Plan plan(Command command, Request request, int[] keys) {
        boolean pairs = command.is("mset");
        if (!pairs && !List.of("mget", "del", "unlink", "exists", "touch").contains(command.name())) {
            return Plan.answer(Slots.CROSS_SLOT);
        }
        if (pairs && request.size() % 2 == 0) {
            // Redis words the error, and a lone key cannot be refused for its slot.
            byte[] tooShort = Resp.command(request.get(0), request.get(1), "", request.get(1));
            return new Plan(
                    List.of(new Plan.Part(Slots.of(request, 1), null, tooShort)),
                    replies -> replies.get(0).bytes());
        }
        Map<Integer, List<Integer>> bySlot = new LinkedHashMap<>();
        for (int key : keys) {
            bySlot.computeIfAbsent(Slots.of(request, key), slot -> new ArrayList<>())
                    .add(key);
        }
        List<Plan.Part> parts = new ArrayList<>();
        bySlot.forEach((slot, positions) -> {
            List<String> arguments = new ArrayList<>();
            for (int position : positions) {
                arguments.add(request.get(position));
                if (pairs) {
                    arguments.add(request.get(position + 1));
                }
            }
            parts.add(new Plan.Part(slot, null, Resp.command(request.get(0), arguments)));
        });
        List<List<Integer>> groups = List.copyOf(bySlot.values());
        return new Plan(
                parts,
                Plan.unlessFailed(replies ->
                        pairs ? Resp.OK : command.is("mget") ? inOrder(groups, keys.length, replies) : sum(replies)));
    }

    private static byte[] inOrder(List<List<Integer>> groups, int count, List<Reply> replies) {
        byte[][] values = new byte[count][];
        for (int part = 0; part < groups.size(); part++) {
            List<Reply> elements = replies.get(part).elements();
            for (int i = 0; i < elements.size(); i++) {
                values[groups.get(part).get(i) - 1] = elements.get(i).bytes();
            }
        }
        return Resp.array(Arrays.asList(values));
    }

    static byte[] sum(List<Reply> replies) {
        return Resp.integer(replies.stream().mapToLong(Reply::integer).sum());
    }
}
