package io.respool.upstream;

import io.respool.memory.Holding;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The errands of one {@link OwnConnection}. It writes them in order, each as the right user, and takes the link back to
 * the proxy's own login afterwards. Confined to the home loop.
 */
final class Errands {
    private static final Reply NO_LOGIN = Reply.notSent(
            NotSent.SET_UP_REFUSED,
            Resp.ownError(
                    "this needs a login for the proxy itself, and Redis wants a password; put one in the upstream URL"));

    private final Connection owner;
    private final Node node;
    private final ArrayDeque<Errand> unsent = new ArrayDeque<>();
    private final ArrayDeque<Errand> inFlight = new ArrayDeque<>();
    private @Nullable Credentials login;
    private int protocol;

    /** Follows the link while it is in a client's session; null while it is in the proxy's own. */
    private @Nullable SessionSwitch away;

    /** Whether the first errand waits for a reply before the rest of it can be written. */
    private boolean between;

    private int guarded;

    Errands(Connection owner) {
        this.owner = owner;
        node = owner.node;
    }

    /** The link is logged in as that user, or as nobody. */
    void greeted(@Nullable Credentials own, int itsProtocol) {
        login = own;
        protocol = itsProtocol;
    }

    void linkLost() {
        between = false;
        away = null;
    }

    @Nullable
    Credentials login() {
        return login;
    }

    int protocol() {
        return protocol;
    }

    /** How many errands with guarded commands have been begun. */
    int guardedCount() {
        return guarded;
    }

    boolean isBetween() {
        return between;
    }

    boolean isAway() {
        return away != null;
    }

    boolean hasUnsent() {
        return !unsent.isEmpty();
    }

    boolean isEmpty() {
        return unsent.isEmpty() && inFlight.isEmpty();
    }

    void add(Errand errand) {
        unsent.add(errand);
    }

    /** Answers with that error the unsent errands that pass the test. */
    void refuse(Predicate<Errand> which, Reply error) {
        if (unsent.isEmpty()) {
            return;
        }
        List<Errand> refused = new ArrayList<>();
        unsent.removeIf(errand -> which.test(errand) && refused.add(errand));
        refused.forEach(errand -> errand.fail(error));
    }

    /** Ends as lost the errands in flight. Their replies are still read, and their guarded commands are not sent. */
    void giveUpInFlight() {
        while (!inFlight.isEmpty()) {
            inFlight.remove().fail(Reply.LOST);
        }
    }

    void write(Link link) {
        while (owner.readyLink() != null && !between && !unsent.isEmpty()) {
            Errand errand = unsent.remove();
            owner.loop.pacer.hurry();
            if (errand.isUnwanted()) {
                errand.fail(Lane.WITHDRAWN);
            } else if (errand.user == null && errand.first.isEmpty()) {
                // No reply would end it, so it would take those of the errands behind it.
                errand.finish(List.of());
            } else if (errand.session != null || away != null) {
                writeInSession(errand, link);
            } else if (errand.user != null) {
                inFlight.add(errand);
                writeAs(errand.user, errand, link);
            } else if (login == null) {
                errand.fail(NO_LOGIN);
            } else {
                inFlight.add(errand);
                link.write(new Call(errand.first, replies -> finish(errand, replies)));
            }
        }
    }

    /** Writes an errand if the link is in its session, and otherwise starts the switch that has to come first. */
    private void writeInSession(Errand errand, Link link) {
        if (away == null) {
            away = new SessionSwitch(node, () -> {});
            away.greeted(login, protocol);
        }
        Session wanted =
                errand.session != null || login == null ? errand.session : new Session(login, 0, protocol, false);
        if (wanted == null) {
            unsent.addFirst(errand);
            link.quit("it has no login to go back to");
        } else if (!away.matches(wanted)) {
            between = true;
            unsent.addFirst(errand);
            away.switchTo(wanted, link, error -> {
                between = false;
                if (error != null && unsent.remove(errand)) {
                    errand.fail(error);
                }
                owner.flushSoon();
            });
        } else if (errand.session == null) {
            away.useProtocol(link, protocol);
            away = null;
            unsent.addFirst(errand);
        } else {
            away.useProtocol(link, wanted.protocol());
            inFlight.add(errand);
            Call pop = new Call(errand.first, replies -> finish(errand, replies));
            pop.traits = Lane.POPS;
            link.write(pop.chargedTo(new Holding(owner.loop.book, true)::charge).relayedBy(errand.relay));
        }
    }

    private void finish(Errand errand, List<Reply> replies) {
        inFlight.remove(errand);
        errand.finish(replies);
    }

    private void fail(Errand errand, Reply error) {
        inFlight.remove(errand);
        errand.fail(error);
    }

    private void writeAs(Credentials user, Errand errand, Link link) {
        List<byte[]> commands = new ArrayList<>(errand.first);
        commands.add(0, node.control().manners().logIn(user));
        between = !errand.guarded.isEmpty();
        guarded += between ? 1 : 0;
        link.write(commands, replies -> {
            if (replies.get(0).isError("WRONGPASS")) {
                user.markRefused();
            }
            if (replies.get(0).text().equals("QUEUED")) {
                link.abort("left inside a transaction");
                fail(errand, Reply.LOST);
            } else if (!errand.guarded.isEmpty()) {
                writeGuarded(user, errand, link, replies);
            } else if (replies.get(0).isError()) {
                fail(errand, replies.get(0));
            } else {
                finish(errand, replies.subList(1, replies.size()));
            }
        });
        if (!between) {
            restoreLogin(user, link);
        }
    }

    private void writeGuarded(Credentials user, Errand errand, Link link, List<Reply> earlier) {
        Reply failure = Reply.firstError(earlier);
        if (failure == null) {
            failure = errand.isUnwanted() ? Lane.WITHDRAWN : owner.isDeposed() ? Node.LEFT : null;
        }
        if (failure == null) {
            link.write(errand.guarded, later -> {
                List<Reply> all = new ArrayList<>(earlier.subList(1, earlier.size()));
                all.addAll(later);
                finish(errand, all);
            });
        } else {
            if (!earlier.get(earlier.size() - 1).isError()) {
                // The last command may have been a MULTI.
                link.write(Call.ignoring(Resp.command("EXEC")));
            }
            fail(errand, failure);
        }
        restoreLogin(user, link);
        between = false;
        owner.flushSoon();
    }

    private void restoreLogin(Credentials user, Link link) {
        if (login != null && !login.user().equals(user.user())) {
            link.write(List.of(node.control().manners().logIn(login)), replies -> {
                if (replies.get(0).isError()) {
                    link.abort("Redis no longer accepts the proxy's own login");
                }
            });
        }
    }
}
