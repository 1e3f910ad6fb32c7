package io.respool.feature;

import io.respool.command.Command;
import io.respool.net.Countdown;
import io.respool.resp.Request;
import java.util.Arrays;
import java.util.stream.Collectors;

/** One client's parts, asked together. Of those that would take a command, the first gets it. Confined to its client's loop. */
public final class Parts implements ClientPart {
    private static final ClientPart ABSENT = new ClientPart() {};
    private static final ClientPart[] NONE = {};

    private ClientPart[] byIndex = NONE;

    /** Those that are there, in the same order. */
    private ClientPart[] parts = NONE;

    ClientPart get(int index) {
        return index < byIndex.length ? byIndex[index] : ABSENT;
    }

    void set(int index, ClientPart part) {
        ClientPart[] grown = new ClientPart[Math.max(byIndex.length, index + 1)];
        Arrays.setAll(grown, i -> i == index ? part : get(i));
        byIndex = grown;
        parts = Arrays.stream(grown).filter(each -> each != ABSENT).toArray(ClientPart[]::new);
    }

    @Override
    public boolean seesEveryCommand() {
        for (ClientPart part : parts) {
            if (part.seesEveryCommand()) {
                return true;
            }
        }
        return false;
    }

    @Override
    public boolean joinsDeferred(Command command, Request request) {
        for (ClientPart part : parts) {
            if (part.joinsDeferred(command, request)) {
                return true;
            }
        }
        return false;
    }

    @Override
    public boolean answerDeferred() {
        for (ClientPart part : parts) {
            if (part.answerDeferred()) {
                return true;
            }
        }
        return false;
    }

    @Override
    public boolean takesUnchecked(Command command, Request request) {
        for (ClientPart part : parts) {
            if (part.takesUnchecked(command, request)) {
                return true;
            }
        }
        return false;
    }

    @Override
    public boolean takesChecked(Command command, Request request) {
        for (ClientPart part : parts) {
            if (part.takesChecked(command, request)) {
                return true;
            }
        }
        return false;
    }

    @Override
    public boolean takesForwarded(Command command, Request request) {
        for (ClientPart part : parts) {
            if (part.takesForwarded(command, request)) {
                return true;
            }
        }
        return false;
    }

    @Override
    public void rejected(Command command) {
        for (ClientPart part : parts) {
            part.rejected(command);
        }
    }

    @Override
    public void executed(Command command) {
        for (ClientPart part : parts) {
            part.executed(command);
        }
    }

    @Override
    public void rightsChanged() {
        for (ClientPart part : parts) {
            part.rightsChanged();
        }
    }

    @Override
    public void stopWaiting(boolean gone) {
        for (ClientPart part : parts) {
            part.stopWaiting(gone);
        }
    }

    @Override
    public void left() {
        for (ClientPart part : parts) {
            part.left();
        }
    }

    @Override
    public boolean holdsPausedWrite() {
        return Arrays.stream(parts).anyMatch(ClientPart::holdsPausedWrite);
    }

    @Override
    public String flags() {
        return Arrays.stream(parts).map(ClientPart::flags).collect(Collectors.joining());
    }

    /** Ends every part and forgets it. */
    @Override
    public void end(Runnable done) {
        Countdown ended = new Countdown(done);
        for (ClientPart part : parts) {
            part.end(ended.add());
        }
        byIndex = NONE;
        parts = NONE;
        ended.start();
    }
}
