package io.respool.feature;

import io.respool.memory.Account;
import io.respool.net.Loop;

/**
 * One client, as a feature sees it. Its commands are served one at a time, and the <i>current</i> command is the one
 * being served. Call it, and what it gives, on its loop.
 */
public interface Caller {
    long id();

    Loop loop();

    ClientState state();

    /** The features' client halves. Use a {@link PartKey} to get one. */
    Parts parts();

    /** Where every byte that is held for it must be charged. */
    Account account();

    /** Answers the current command, unless CLIENT REPLY has turned that off. */
    void reply(byte[] reply);

    Replies replies();

    Sequence sequence();

    Dispatch dispatch();

    Sending sending();

    Lifetime lifetime();
}
