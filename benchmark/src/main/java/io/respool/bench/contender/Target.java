package io.respool.bench.contender;

import java.util.List;
import java.util.Optional;

/** One way for clients to reach Redis. */
public interface Target {
    /** Its part in the comparison. */
    enum Role {
        DIRECT,
        PEER,
        RESPOOL
    }

    String name();

    Role role();

    /** Why it cannot be set up that way at all. Commands that it refuses are found out by sending them. */
    Optional<String> obstacle(Setup setup);

    /** The command that runs the proxy in the foreground; none without a proxy. */
    List<String> command(Site site);
}
