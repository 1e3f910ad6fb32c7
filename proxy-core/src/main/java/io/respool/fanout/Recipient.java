package io.respool.fanout;

import io.respool.net.Loop;

/** Something that takes messages for one client. */
public interface Recipient {
    Loop loop();

    /** Called on the client's loop. */
    void deliver(Message message);

    /** A message has been or is about to be missed, so the client gets no further one and is closed. Any thread may call this. */
    void cutOff();
}
