package io.respool.feature;

import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Finds one feature's {@link ClientPart} in any client. */
public final class PartKey<P extends ClientPart> {
    private final int index;
    private final Class<P> type;
    private final Function<Caller, P> factory;

    PartKey(int index, Class<P> type, Function<Caller, P> factory) {
        this.index = index;
        this.type = type;
        this.factory = factory;
    }

    /** The client's part, which is made if it has none yet. */
    public P of(Caller caller) {
        P part = find(caller);
        if (part == null) {
            part = factory.apply(caller);
            caller.parts().set(index, part);
        }
        return part;
    }

    public @Nullable P find(Caller caller) {
        ClientPart part = caller.parts().get(index);
        return type.isInstance(part) ? type.cast(part) : null;
    }
}
