package io.respool.feature;

import io.netty.channel.Channel;
import io.respool.auth.Login;
import io.respool.resp.Reply;
import java.net.SocketAddress;
import org.jspecify.annotations.Nullable;

/** A client as the commands about connections see it: those that log it in, list it or close it. Call it on its loop. */
public interface Peer extends Caller {
    /**
     * What a client's connection is doing.
     *
     * @param lastCommand the id of its latest command; -1 before the first
     * @param owed whether a reply is still to come
     */
    record Facts(
            SocketAddress remote,
            Channel channel,
            long ageNanos,
            long idleNanos,
            long commands,
            int lastCommand,
            long inputBytes,
            long outputBytes,
            boolean owed,
            boolean blocked) {}

    Facts facts();

    Deployment deployment();

    /** Returns false if the client is being closed instead, as when its user has too many. */
    boolean logIn(Login login);

    /** Logs that it gave a wrong password for that user. */
    void loginFailed(String user);

    /** Ends its parts and its login, gives it that state, and then runs the step. */
    void reset(ClientState next, Runnable step);

    /** Ends a blocking command with that error, or else as a timeout, and says whether there was one. */
    boolean unblock(@Nullable Reply error);
}
