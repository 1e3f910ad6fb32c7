package io.respool.link;

import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.regex.Pattern;

/**
 * How to speak to a server on any link to it, as the latest greeting found.
 *
 * @param repeatsHello whether a HELLO without arguments is answered and leaves the protocol as it is
 * @param takesLogins false for a server that needs no password and refuses every AUTH
 */
public record ServerQuirks(boolean repeatsHello, boolean takesLogins) {
    /** What is safe with a server that has not been greeted. */
    public static final ServerQuirks UNKNOWN = new ServerQuirks(false, true);

    public static final byte[] HELLO = Resp.command("HELLO");

    private static final byte[] PING = Resp.command("PING");
    private static final Pattern NO_HELLO = Pattern.compile("(?i)ERR unknown command .?hello\\b");

    /**
     * A command that changes nothing and gets one reply, which may be an error. HELLO is preferred, since Redis takes it
     * from every user and in every state.
     */
    public byte[] noOp() {
        return repeatsHello ? HELLO : PING;
    }

    /** The command that makes a link that user's. On a server without logins, every link is already anonymous. */
    public byte[] logIn(Credentials user) {
        return takesLogins || !user.isAnonymous() ? user.auth() : noOp();
    }

    /** Whether a reply that answers either an AUTH or a {@link #noOp} is the latter's. */
    static boolean answersNoOp(Reply reply) {
        return reply.isError()
                ? reply.isError("NOAUTH")
                        || reply.isError("NOPERM")
                        || reply.isError("MISCONF")
                        || reply.isPassingError()
                        || NO_HELLO.matcher(reply.text()).lookingAt()
                : reply.isAggregate() || reply.text().equals("PONG");
    }
}
