package io.respool.node;

import io.respool.connection.Endpoint;
import io.respool.connection.SessionSwitch;
import io.respool.link.Call;
import io.respool.link.Credentials;
import io.respool.link.Link;
import io.respool.link.Session;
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
 * The requests of one {@link OwnConnection}. It writes them in order, each as the right user, and takes the link back to
 * the proxy's own login afterwards. Confined to the home loop.
 */
final class ControlRequests {
    private static final Reply NO_LOGIN = Reply.notSent(
            NotSent.SET_UP_REFUSED,
            Resp.ownError(
                    "this needs a login for the proxy itself, and Redis wants a password; put one in the upstream URL"));

    private final OwnConnection owner;
    private final Node node;
    private final ArrayDeque<ControlRequest> unsent = new ArrayDeque<>();
    private final ArrayDeque<ControlRequest> inFlight = new ArrayDeque<>();
    private @Nullable Credentials login;
    private int protocol;

    /** Follows the link while it is in a client's session; null while it is in the proxy's own. */
    private @Nullable SessionSwitch away;

    /** Whether the first request waits for a reply before the rest of it can be written. */
    private boolean between;

    private int guarded;

    ControlRequests(OwnConnection owner, Node node) {
        this.owner = owner;
        this.node = node;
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

    /** How many requests with guarded commands have been begun. */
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

    void add(ControlRequest request) {
        unsent.add(request);
    }

    /** Answers with that error the unsent requests that pass the test. */
    void refuse(Predicate<ControlRequest> which, Reply error) {
        if (unsent.isEmpty()) {
            return;
        }
        List<ControlRequest> refused = new ArrayList<>();
        unsent.removeIf(request -> which.test(request) && refused.add(request));
        refused.forEach(request -> request.fail(error));
    }

    /** Ends as lost the requests in flight. Their replies are still read, and their guarded commands are not sent. */
    void giveUpInFlight() {
        while (!inFlight.isEmpty()) {
            inFlight.remove().fail(Reply.LOST);
        }
    }

    void write(Link link) {
        while (owner.readyLink() != null && !between && !unsent.isEmpty()) {
            ControlRequest request = unsent.remove();
            owner.loop.pacer.hurry();
            if (request.isUnwanted()) {
                request.fail(Reply.WITHDRAWN);
            } else if (request.user == null && request.first.isEmpty()) {
                // No reply would end it, so it would take those of the requests behind it.
                request.finish(List.of());
            } else if (request.session != null || away != null) {
                writeInSession(request, link);
            } else if (request.user != null) {
                inFlight.add(request);
                writeAs(request.user, request, link);
            } else if (login == null) {
                request.fail(NO_LOGIN);
            } else {
                inFlight.add(request);
                link.write(new Call(request.first, replies -> finish(request, replies)));
            }
        }
    }

    /** Writes a request if the link is in its session, and otherwise starts the switch that has to come first. */
    private void writeInSession(ControlRequest request, Link link) {
        if (away == null) {
            away = new SessionSwitch(node, () -> {});
            away.greeted(login, protocol);
        }
        Session wanted =
                request.session != null || login == null ? request.session : new Session(login, 0, protocol, false);
        if (wanted == null) {
            unsent.addFirst(request);
            link.quit("it has no login to go back to");
        } else if (!away.matches(wanted)) {
            between = true;
            unsent.addFirst(request);
            away.switchTo(wanted, link, error -> {
                between = false;
                if (error != null && unsent.remove(request)) {
                    request.fail(error);
                }
                owner.flushSoon();
            });
        } else if (request.session == null) {
            away.useProtocol(link, protocol);
            away = null;
            unsent.addFirst(request);
        } else {
            away.useProtocol(link, wanted.protocol());
            inFlight.add(request);
            Call pop = new Call(request.first, replies -> finish(request, replies)).popping();
            link.write(pop.chargedTo(new Holding(owner.loop.subledger, true, () -> {})::charge)
                    .relayedBy(request.relay));
        }
    }

    private void finish(ControlRequest request, List<Reply> replies) {
        inFlight.remove(request);
        request.finish(replies);
    }

    private void fail(ControlRequest request, Reply error) {
        inFlight.remove(request);
        request.fail(error);
    }

    private void writeAs(Credentials user, ControlRequest request, Link link) {
        List<byte[]> commands = new ArrayList<>(request.first);
        commands.add(0, node.quirks().logIn(user));
        between = !request.guarded.isEmpty();
        guarded += between ? 1 : 0;
        link.write(commands, replies -> {
            if (replies.get(0).isError("WRONGPASS")) {
                user.markRefused();
            }
            if (replies.get(0).text().equals("QUEUED")) {
                link.abort("left inside a transaction");
                fail(request, Reply.LOST);
            } else if (!request.guarded.isEmpty()) {
                writeGuarded(user, request, link, replies);
            } else if (replies.get(0).isError()) {
                fail(request, replies.get(0));
            } else {
                finish(request, replies.subList(1, replies.size()));
            }
        });
        if (!between) {
            restoreLogin(user, link);
        }
    }

    private void writeGuarded(Credentials user, ControlRequest request, Link link, List<Reply> earlier) {
        Reply failure = Reply.firstError(earlier);
        if (failure == null) {
            failure = request.isUnwanted() ? Reply.WITHDRAWN : owner.isDeposed() ? Endpoint.LEFT : null;
        }
        if (failure == null) {
            link.write(request.guarded, later -> {
                List<Reply> all = new ArrayList<>(earlier.subList(1, earlier.size()));
                all.addAll(later);
                finish(request, all);
            });
        } else {
            if (!earlier.get(earlier.size() - 1).isError()) {
                // The last command may have been a MULTI.
                link.write(Call.ignoring(Resp.command("EXEC")));
            }
            fail(request, failure);
        }
        restoreLogin(user, link);
        between = false;
        owner.flushSoon();
    }

    private void restoreLogin(Credentials user, Link link) {
        if (login != null && !login.user().equals(user.user())) {
            link.write(List.of(node.quirks().logIn(login)), replies -> {
                if (replies.get(0).isError()) {
                    link.abort("Redis no longer accepts the proxy's own login");
                }
            });
        }
    }
}
