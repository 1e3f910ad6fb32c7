package io.respool.system.faults.history;

import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;

/** Errors for scripts to return: those that a proxy might act on, and any refusal that a client of the run has seen. */
final class ErrorTexts {
    private static final int MOST = 60;

    private final CopyOnWriteArrayList<String> texts;

    /** Redirects name that address, which should be the run's own Redis. */
    ErrorTexts(String address) {
        texts = new CopyOnWriteArrayList<>(List.of(
                "READONLY You can't write against a read only replica.",
                "LOADING Redis is loading the dataset in memory",
                "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
                "OOM command not allowed when used memory > 'maxmemory'.",
                "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
                "CLUSTERDOWN The cluster is down",
                "TRYAGAIN Multiple keys request during rehashing of slot",
                "MOVED 1 " + address,
                "ASK 1 " + address,
                "REDIRECT " + address,
                "NOAUTH Authentication required.",
                "WRONGPASS invalid username-password pair or user is disabled.",
                "NOPERM this user has no permissions to run the 'multi' command",
                "NOSCRIPT No matching script. Please use EVAL.",
                "EXECABORT Transaction discarded because of previous errors.",
                "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)",
                "ERR max number of clients reached",
                "ERR Protocol error: invalid bulk length",
                "ERR unknown command 'eval'",
                "ERR respool: the connection to Redis was lost",
                "ERR respool: the node has left the topology; command not sent"));
    }

    void overhear(String reply) {
        if (Session.isRefusal(reply) && texts.size() < MOST) {
            texts.addIfAbsent(reply.substring(1, reply.indexOf('\r')));
        }
    }

    String draw(Random random) {
        return texts.get(random.nextInt(texts.size()));
    }
}
