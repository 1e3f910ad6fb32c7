package io.respool.system.faults.history;

import io.respool.testkit.RespClient;

/**
 * The Redis behind a run, reached directly. The default user has a password, and a limited one may touch only keys that
 * start with {@code open}.
 */
public interface Servers {
    String PASSWORD = "full-rights";
    String LIMITED_USER = "limited";
    String LIMITED_PASSWORD = "some-rights";
    String LIMITED_RULES = "%s on >%s ~open* &* +@all".formatted(LIMITED_USER, LIMITED_PASSWORD);

    int databases();

    boolean isCluster();

    /** A new connection to the server that has the key. It has not logged in. */
    RespClient connectTo(String key);

    /** A connection to that server which has logged in, and stays open. */
    RespClient adminOf(String key);

    String addressOf(String key);
}
