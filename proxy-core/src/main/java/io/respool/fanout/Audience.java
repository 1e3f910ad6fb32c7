package io.respool.fanout;

import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Those who get the messages of one source. Most sources have one, which then costs no set. Confined to the home loop. */
public class Audience<R extends Recipient> {
    private @Nullable R only;
    private @Nullable Set<R> several;
    private Recipient @Nullable [][] byLoop;
    private int most;

    /** Whether a hash table should be made anew. It never shrinks by itself, and nobody is charged for its empty places. */
    public static boolean isOversized(int size, int most) {
        return most > 64 && size < most / 16;
    }

    public final void add(R recipient) {
        byLoop = null;
        if (several != null) {
            several.add(recipient);
            most = Math.max(most, several.size());
        } else if (only == null) {
            only = recipient;
        } else {
            several = new LinkedHashSet<>(List.of(only, recipient));
            only = null;
        }
    }

    /** Says whether it was there. */
    public final boolean remove(R recipient) {
        boolean present = only == recipient || (several != null && several.remove(recipient));
        if (present) {
            byLoop = null;
            only = several != null && several.size() == 1 ? several.iterator().next() : null;
            several = only == null ? several : null;
            if (several != null && isOversized(several.size(), most)) {
                several = new LinkedHashSet<>(several);
                most = several.size();
            }
        }
        return present;
    }

    public final Collection<R> recipients() {
        return several != null ? several : only == null ? List.of() : List.of(only);
    }

    /** The recipients on each loop. The arrays are never changed, so other threads may read them. */
    final Recipient[][] byLoop(int loops) {
        if (byLoop == null) {
            int[] counts = new int[loops];
            recipients().forEach(recipient -> counts[recipient.loop().index]++);
            byLoop = new Recipient[loops][];
            for (int i = 0; i < loops; i++) {
                byLoop[i] = new Recipient[counts[i]];
            }
            for (R recipient : recipients()) {
                Recipient[] same = byLoop[recipient.loop().index];
                same[same.length - counts[recipient.loop().index]--] = recipient;
            }
        }
        return byLoop;
    }
}
