package io.respool.connection;

import io.respool.command.Capability;
import io.respool.link.Call;
import io.respool.link.Credentials;
import io.respool.link.Link;
import io.respool.link.Session;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The session that one link is in, and the commands that take it to another. Confined to the link's loop. */
public final class SessionSwitch {
    private static final Reply NO_AUTH =
            Reply.notSent(NotSent.SET_UP_REFUSED, Resp.error("NOAUTH Authentication required."));

    /** A command of a switch, and what its success changes. A step that is not needed may fail. */
    private record Step(byte[] command, boolean needed, Runnable applied) {}

    private final Endpoint node;
    private final Runnable onReset;
    private @Nullable Credentials login;
    private int db;
    private int protocol;
    private boolean noTouch;

    /** @param onReset runs when a switch has used RESET, which also ends tracking */
    public SessionSwitch(Endpoint node, Runnable onReset) {
        this.node = node;
        this.onReset = onReset;
    }

    /** Starts over, for a link that has just been greeted as that user, or has no login. */
    public void greeted(@Nullable Credentials own, int itsProtocol) {
        login = own;
        db = 0;
        protocol = itsProtocol;
        noTouch = false;
    }

    /** Forgets the user and the database, so that the next switch sets both. */
    public void forget() {
        db = -1;
        login = null;
    }

    @Nullable
    public Credentials login() {
        return login;
    }

    /** Whether that session's commands can be written with no wait. */
    public boolean matches(Session session) {
        return session.db() == db
                && session.noTouch() == noTouch
                && session.credentials().sameAs(login);
    }

    /** HELLO cannot fail on a link that is logged in, so it needs no wait. */
    public void useProtocol(Link link, int wanted) {
        if (protocol != wanted) {
            protocol = wanted;
            link.write(Call.of(Resp.command("HELLO", Integer.toString(wanted)), reply -> {
                if (reply.isError()) {
                    link.abort("HELLO failed: " + reply.text());
                }
            }));
        }
    }

    /**
     * Sends the commands of a switch. Nothing else may be written until it ends, since it can fail.
     *
     * @param done unless the link has closed, gets the error for that session's commands, or null if they may go on
     */
    public void switchTo(Session target, Link link, Consumer<@Nullable Reply> done) {
        Credentials wanted = target.credentials();
        boolean wasUnrestricted = wanted.isUnrestricted();
        List<Step> steps = steps(target);
        List<byte[]> commands = new ArrayList<>(steps.size());
        steps.forEach(step -> commands.add(step.command()));
        link.write(commands, replies -> {
            if (!link.isOpen()) {
                return;
            }
            Reply failure = null;
            for (int i = 0; i < steps.size(); i++) {
                if (!replies.get(i).isError()) {
                    steps.get(i).applied().run();
                } else if (steps.get(i).needed() && failure == null) {
                    failure = replies.get(i);
                }
            }
            if (failure != null && failure.isError("NOPERM") && wasUnrestricted) {
                // The user has lost rights since they were last read. The next try goes by the proxy's own user.
                wanted.setUnrestricted(false);
                failure = null;
            }
            done.accept(failure == null ? null : error(wanted, failure));
        });
    }

    private List<Step> steps(Session target) {
        List<Step> steps = new ArrayList<>();
        Credentials wanted = target.credentials();
        Credentials own = node.ownCredentials();
        boolean setUp = target.db() != db || target.noTouch() != noTouch;
        // A user who may not SELECT still has to get back to database 0, so the proxy's own user does it.
        boolean keepsDb = node.control().capabilities().has(Capability.AUTH_KEEPS_DATABASE);
        boolean byProxy = setUp && (keepsDb || target.db() == 0) && !wanted.isUnrestricted() && !wanted.sameAs(own);
        boolean reset = byProxy && !node.control().isPrivileged();
        if (reset) {
            steps.add(new Step(Resp.command("RESET"), true, this::wasReset));
        }
        Credentials first = byProxy && !reset ? own : wanted;
        if (reset || !first.sameAs(login)) {
            steps.add(logIn(first, first == wanted, keepsDb));
        }
        if (target.db() != (reset ? 0 : db)) {
            steps.add(new Step(Resp.select(target.db()), true, () -> db = target.db()));
        }
        if (target.noTouch() != (noTouch && !reset)) {
            byte[] command = Resp.command("CLIENT", "NO-TOUCH", target.noTouch() ? "on" : "off");
            steps.add(new Step(command, true, () -> noTouch = target.noTouch()));
        }
        if (first != wanted) {
            steps.add(logIn(wanted, true, keepsDb));
        }
        return steps;
    }

    /** Where an AUTH may select database 0, the database is not known after it, and the next switch sets it. */
    private Step logIn(Credentials user, boolean needed, boolean keepsDb) {
        return new Step(node.quirks().logIn(user), needed, () -> {
            login = user;
            db = keepsDb || db == 0 ? db : -1;
        });
    }

    private void wasReset() {
        onReset.run();
        greeted(null, 2);
    }

    private static Reply error(Credentials credentials, Reply failure) {
        if (failure.isError("WRONGPASS")) {
            credentials.markRefused();
            return credentials.isAnonymous() ? NO_AUTH : Credentials.NO_LONGER_ACCEPTED;
        }
        return failure.isPassingError()
                ? Reply.notSent(NotSent.SET_UP_REFUSED, failure.bytes())
                : Reply.notSent(NotSent.SET_UP_REFUSED, failure.text());
    }
}
