package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.respool.resp.Outcome;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;

/** An exchange that records all that happens to it. */
final class Recorded extends Exchange {
    final StringBuilder bytes = new StringBuilder();
    final List<Integer> errors = new ArrayList<>();
    final List<Outcome> outcomes = new ArrayList<>();
    long held;
    long mostHeld = Long.MAX_VALUE;
    boolean cutOff;

    Recorded(int commands) {
        prepare(commands, 0);
    }

    @Override
    protected void received(ByteBuf in, int index, int length) {
        bytes.append(in.toString(index, length, Resp.BYTES));
    }

    @Override
    protected void failed(int index) {
        errors.add(index);
    }

    @Override
    protected boolean hold(int more) {
        held += more;
        return held <= mostHeld;
    }

    @Override
    protected void letGo(long less) {
        held -= less;
    }

    @Override
    protected boolean isCutOff() {
        return cutOff;
    }

    @Override
    protected void completed() {
        outcomes.add(Outcome.ANSWERED);
    }

    @Override
    protected void notSent(Reply why) {
        outcomes.add(Outcome.NOT_SENT);
    }

    @Override
    protected void lost() {
        outcomes.add(Outcome.LOST);
    }
}
