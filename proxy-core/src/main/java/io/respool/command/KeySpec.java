package io.respool.command;

import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One rule for finding some of a command's keys, as in the key specifications of COMMAND.
 *
 * @param keyword if not empty, the keys start after this word, which is looked for from the index on; backwards from the
 *     end if the index is negative
 * @param index where the keys start otherwise
 * @param countOffset if not negative, the argument that far from the start says how many keys there are
 * @param firstOffset how far from the start the first key is
 * @param last without a count, how far from the start the last key is; if negative, how far from the end
 * @param share with a negative last, the keys take up one in so many of the remaining arguments
 */
record KeySpec(String keyword, int index, int countOffset, int firstOffset, int last, int step, int share) {
    /** From a first to a last index; a negative last counts from the end. */
    static KeySpec range(int first, int last, int step) {
        return new KeySpec("", first, -1, 0, last < 0 ? last : last - first, Math.max(1, step), 1);
    }

    /** As many keys as the argument at that index says, right after it. */
    static KeySpec counted(int index, int step) {
        return new KeySpec("", index, 0, 1, 0, step, 1);
    }

    /** Reads an entry of COMMAND's; null if the server cannot say where these keys are. */
    static @Nullable KeySpec of(Reply entry) {
        Reply begin = part(entry, "begin_search");
        Reply find = part(entry, "find_keys");
        Reply where = part(begin, "spec");
        Reply which = part(find, "spec");
        if (!begin.fieldText("type").matches("index|keyword")
                || !find.fieldText("type").matches("range|keynum")) {
            return null;
        }
        String keyword = where.fieldText("keyword").toLowerCase(Locale.ROOT);
        boolean counted = find.fieldText("type").equals("keynum");
        return new KeySpec(
                keyword,
                number(where, keyword.isEmpty() ? "index" : "startfrom"),
                counted ? number(which, "keynumidx") : -1,
                number(which, "firstkey"),
                number(which, "lastkey"),
                Math.max(1, number(which, "keystep")),
                Math.max(1, number(which, "limit")));
    }

    private static Reply part(Reply map, String name) {
        return Objects.requireNonNullElse(map.field(name), Reply.LOST);
    }

    private static int number(Reply map, String name) {
        return Objects.requireNonNullElse(Resp.integerOrNull(map.fieldText(name)), 0L)
                .intValue();
    }

    /** The indexes of the keys. A malformed request yields those that can be made out. */
    int[] positions(Request request) {
        int size = request.size();
        int start = keyword.isEmpty() ? index : afterKeyword(request);
        if (start <= 0 || start >= size) {
            return new int[0];
        }
        int first = start + firstOffset;
        long end;
        if (countOffset >= 0) {
            Long count = start + countOffset < size ? Resp.integerOrNull(request.get(start + countOffset)) : null;
            end = count == null || count <= 0 || count > size ? 0 : first + (count - 1) * step;
        } else {
            end = last >= 0 ? start + last : start + (size - start) / share + last;
        }
        end = Math.min(end, size - 1);
        int[] positions = new int[first > end ? 0 : (int) (end - first) / step + 1];
        for (int i = 0; i < positions.length; i++) {
            positions[i] = first + i * step;
        }
        return positions;
    }

    private int afterKeyword(Request request) {
        int size = request.size();
        IntStream searched = index < 0
                ? IntStream.iterate(size + index, at -> at > 0, at -> at - 1)
                : IntStream.range(Math.max(1, index), size);
        return searched.filter(at -> request.keyword(at).equals(keyword))
                        .findFirst()
                        .orElse(-1)
                + 1;
    }
}
