package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.respool.resp.Reply;

/** Stands on a link in the place of an exchange that was given up, and drops what is left of its replies. */
final class Skip extends Exchange {
    Skip(Exchange givenUp) {
        prepare(givenUp.commands, givenUp.arrivalNanos);
        repliesOwed = givenUp.repliesOwed;
        requestBytes = givenUp.requestBytes;
        fence = givenUp.fence;
    }

    @Override
    protected void received(ByteBuf in, int index, int length) {}

    @Override
    protected boolean hold(int bytes) {
        return false;
    }

    @Override
    protected boolean isCutOff() {
        return true;
    }

    @Override
    protected void completed() {}

    @Override
    protected void notSent(Reply why) {}

    @Override
    protected void lost() {}
}
