package io.respool.testkit;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * Plays {@link Quirk#keepingAbortedQueue}: it queues the commands again behind the next MULTI, and hides their QUEUED.
 * Each direction of each connection has a thread of its own, which holds its state.
 */
final class KeptQueue implements Quirk {
    private static final class Requests {
        final List<String> queued = new ArrayList<>();
        boolean inMulti;
    }

    private static final class Replies {
        int queued;
        int toHide;
    }

    private static final ThreadLocal<Requests> REQUESTS = ThreadLocal.withInitial(Requests::new);
    private static final ThreadLocal<Replies> REPLIES = ThreadLocal.withInitial(Replies::new);

    @Override
    public @Nullable String request(List<String> command) {
        Requests state = REQUESTS.get();
        String name = command.get(0).toLowerCase(Locale.ROOT);
        if (name.equals("multi") && !state.inMulti) {
            state.inMulti = true;
            return RespClient.encode("MULTI") + String.join("", state.queued);
        }
        if (state.inMulti && (name.equals("exec") || name.equals("discard"))) {
            state.inMulti = false;
            if (command.size() == 1) {
                state.queued.clear();
            }
        } else if (state.inMulti) {
            state.queued.add(RespClient.encode(command.toArray()));
        }
        return null;
    }

    @Override
    public @Nullable String reply(Reply frame) {
        Replies state = REPLIES.get();
        if (frame.raw().equals("+QUEUED\r\n")) {
            return ++state.queued <= state.toHide ? "" : null;
        }
        if (frame.isError() && frame.text().matches("EXECABORT.*wrong number of arguments.*")) {
            state.toHide = Math.max(state.toHide, state.queued);
        } else if (state.queued > 0) {
            state.toHide = 0;
        }
        state.queued = 0;
        return null;
    }
}
