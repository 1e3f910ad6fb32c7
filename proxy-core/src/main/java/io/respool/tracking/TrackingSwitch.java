package io.respool.tracking;

import io.respool.net.Loop;
import io.respool.node.Control;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Turns CLIENT TRACKING on for one control connection at need, and off again. While any client has it on, Redis 8.4 and
 * later delete the keys of a migrated slot on their main thread. Confined to the home loop.
 */
final class TrackingSwitch {
    /** Changes go unreported while it is off, so it stays on for this long, in which most keys are written or wanted again. */
    private static final long LINGER_NANOS = TimeUnit.SECONDS.toNanos(2);

    private static final byte[] ON = Resp.command("CLIENT", "TRACKING", "on", "OPTIN");
    private static final byte[] OFF = Resp.command("CLIENT", "TRACKING", "off");

    private enum State {
        OFF,
        ON,
        /** Redis did not take the command that turns it off. */
        UNKNOWN
    }

    private final Control control;
    private final Loop home;
    private State state = State.OFF;
    private int inFlight;
    private long neededNanos;

    TrackingSwitch(Control control, Loop home) {
        this.control = control;
        this.home = home;
    }

    boolean isOn() {
        return state == State.ON;
    }

    /** Whether it is on, or may be about to be. */
    boolean isInUse() {
        return isOn() || inFlight > 0;
    }

    /** Sends commands with tracking on. If it cannot be turned on, the error that says why comes before their replies. */
    void send(List<byte[]> commands, Consumer<List<Reply>> callback) {
        List<byte[]> all = new ArrayList<>(isOn() ? List.of() : List.of(ON));
        int first = all.size();
        all.addAll(commands);
        inFlight++;
        control.send(all, replies -> {
            inFlight--;
            neededNanos = home.nanos();
            if (first > 0 && !replies.get(0).isError()) {
                state = State.ON;
            } else if (first > 0 && replies.get(0).isLost() && control.isUp() && !isOn()) {
                state = State.UNKNOWN;
            }
            callback.accept(first > 0 && replies.get(0).isError() ? replies : replies.subList(first, replies.size()));
        });
    }

    /** Turns it off if nothing has needed it for a while, and says whether reports end with that. */
    boolean tick(long now, boolean needed) {
        neededNanos = needed || inFlight > 0 ? now : neededNanos;
        if (state == State.OFF || now - neededNanos < LINGER_NANOS) {
            return false;
        }
        state = State.OFF;
        control.send(OFF, reply -> {
            if (reply.isError() && control.isUp() && state == State.OFF) {
                state = State.UNKNOWN;
                neededNanos = home.nanos();
            }
        });
        return true;
    }

    void linkLost() {
        state = State.OFF;
    }
}
