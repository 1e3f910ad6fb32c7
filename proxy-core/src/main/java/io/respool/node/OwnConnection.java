package io.respool.node;

import io.respool.connection.Budget;
import io.respool.connection.Connection;
import io.respool.connection.Endpoint;
import io.respool.connection.Hello;
import io.respool.link.Credentials;
import io.respool.link.Link;
import io.respool.link.Relay;
import io.respool.link.Session;
import io.respool.link.Traits;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A connection on which the proxy speaks for itself. It opens on first use and, but for control, closes again when it
 * has been unused for a while and holds no state. Any thread may send; callbacks run on the home loop, in the order of
 * the replies and pushes.
 */
public class OwnConnection extends Connection {
    private static final Reply NO_ROOM =
            Reply.notSent(NotSent.NO_ROOM, "no further connection to Redis could be had (see budget and headroom)");

    /** How soon it closes while the server is short of room. */
    private static final long BRIEF_IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** Told of what comes unasked, on the home loop. */
    public interface Listener {
        /** Takes a frame that came unasked, or returns false if it answers a command after all. */
        default boolean push(Node node, Reply frame) {
            return false;
        }

        /** A link that was in use has gone, and its state in Redis with it. */
        void lost(Node node);

        default void ready(Node node) {}

        /** Tells control's listener that the node has become {@linkplain Node#isSplit split}, or has ceased to be. */
        default void serversChanged(Node node) {}

        /** Whether anything relies on the link's state in Redis. If not, the link may close without {@link #lost}. */
        default boolean holdsState(Node node) {
            return true;
        }

        /** Whether the link carries a MONITOR, or is about to. Its lines could not be told from replies. */
        default boolean monitors(Node node) {
            return false;
        }

        /** The server or the budget is short of room, so the connection should be done without. Comes once a second. */
        default void askedBack(Node node) {}

        /** Takes the beginning of a frame that did not fit in the ledger. Unless it returns true, the link is closed. */
        default boolean skipped(Node node, byte[] head) {
            return false;
        }
    }

    /** The listener of a borrowed connection; null for one of the needed three. */
    private final @Nullable Listener borrower;

    final Node node;
    private final ControlRequests requests;
    private volatile boolean privileged;

    /** Whether the listener has to be told when the link goes. */
    private boolean inUse;

    private boolean silenceExpected;
    private boolean admitting;
    private long usedNanos;

    OwnConnection(Node node, Loop loop, Budget.Use use) {
        this(node, loop, use, null);
    }

    OwnConnection(Node node, Loop loop, Budget.Use use, @Nullable Listener borrower) {
        super(node, loop, use);
        this.node = node;
        this.borrower = borrower;
        requests = new ControlRequests(this, node);
        inUse = borrower != null;
        usedNanos = loop.nanos() - IDLE_NANOS;
    }

    /** Whether it was last logged in as the proxy. If not, it can only run commands as a client's user. */
    public boolean isPrivileged() {
        return privileged;
    }

    public void send(byte[] command, Consumer<Reply> callback) {
        send(List.of(command), replies -> callback.accept(replies.get(0)));
    }

    public void send(List<byte[]> commands, Consumer<List<Reply>> callback) {
        submit(new ControlRequest(null, commands, List.of(), () -> false, callback));
    }

    /**
     * Runs commands as a client's user, giving one reply for each. If Redis refuses the login, each reply is that error.
     *
     * @param harmless commands that do no harm even if they run as the proxy
     * @param guarded sent only once the login and the harmless commands have succeeded; otherwise they get that error
     */
    public void sendAs(Credentials user, List<byte[]> harmless, List<byte[]> guarded, Consumer<List<Reply>> callback) {
        sendAs(user, harmless, guarded, () -> false, callback);
    }

    /** The same, but nothing more is written once the test, which runs on the home loop, has passed. */
    public void sendAs(
            Credentials user,
            List<byte[]> harmless,
            List<byte[]> guarded,
            BooleanSupplier cutOff,
            Consumer<List<Reply>> callback) {
        submit(new ControlRequest(user, harmless, guarded, cutOff, callback));
    }

    /**
     * Runs a command with the trait {@link Traits#POPS} in a client's session. The link stays in that session until it is
     * needed in another, so the next such command is written alone.
     */
    public void popIn(Session session, byte[] command, BooleanSupplier cutOff, Relay relay, Consumer<Reply> callback) {
        ControlRequest request = new ControlRequest(
                null, List.of(command), List.of(), cutOff, replies -> callback.accept(replies.get(0)));
        request.session = session;
        request.relay = relay;
        submit(request);
    }

    /**
     * Ends whatever blocks on the link, as a client's own close would. A reply that Redis had already sent is still
     * delivered. Call it on the home loop.
     */
    public void hangUp() {
        Link link = link();
        if (link != null) {
            silenceExpected = false;
            resetBackoff();
            link.hangUp("hung up");
        }
    }

    /** Says, on the home loop, whether what is in flight blocks or streams, so that silence is no sign of a dead link. */
    public void expectSilence(boolean expected) {
        silenceExpected = expected;
    }

    /** How many requests with guarded commands it has begun, each of which may have ended a WATCH. Ask on the home loop. */
    public int guardedRequests() {
        return requests.guardedCount();
    }

    /** The run_id of the server that it has reached; empty if it is not known. */
    public String server() {
        return node.servers.of(this);
    }

    /** Whether it, the control link and the data links are known not to be all on one server. */
    public boolean isApart() {
        return node.servers.isApart(this);
    }

    /** Dials again once what is in flight has been answered, which may reach another server. Call it on the home loop. */
    public void reconnect() {
        Link link = readyLink();
        if (link != null && !isHeld()) {
            resetBackoff();
            link.quit("it is opened again");
        }
    }

    /** Whether it will never have a link again. Ask on the home loop. */
    public boolean isClosed() {
        return state() == State.CLOSED;
    }

    /**
     * Whether it may be used for something that could be done without it: it is open, and the server has headroom. If
     * it is not open, it opens in the background where there is room. Call it on the home loop.
     */
    public boolean isAffordable() {
        assert loop.isCurrent();
        if (state() == State.RESTING && !admitting && node.headroom.hasRoom()) {
            admitting = true;
            node.headroom.admit(loop, admitted -> {
                admitting = false;
                if (admitted) {
                    usedNanos = loop.nanos();
                    start();
                }
            });
        }
        return readyLink() != null && !node.headroom.isShort();
    }

    /** Closes a borrowed connection once it is idle, without telling its listener. Call it on the home loop. */
    public void giveBack() {
        assert borrower != null;
        inUse = false;
        leave(upstreams.timeoutNanos(), false);
    }

    /** Replaces the link, on the home loop, to be rid of its state. */
    public void renew() {
        Link link = link();
        resetBackoff();
        if (link != null && link.isIdle()) {
            link.quit("renewed");
        } else if (link != null) {
            link.abort("renewed");
        }
    }

    /** Closes the link at once, on the home loop, and opens another. */
    public void abort(String reason) {
        Link link = link();
        if (link != null) {
            link.abort(reason);
        }
    }

    private void submit(ControlRequest request) {
        if (!loop.isCurrent()) {
            loop.execute(() -> submit(request));
        } else if (isRetired()) {
            loop.atEndOfTurn(() -> request.fail(whyRetired()));
        } else {
            usedNanos = loop.nanos();
            request.arrivalNanos = usedNanos;
            requests.add(request);
            start();
            flushSoon();
        }
    }

    private Reply whyRetired() {
        return node.isRetired() ? Endpoint.LEFT : NO_ROOM;
    }

    @Override
    protected final void greeted(Link link, @Nullable Credentials own, Reply hello, boolean open) {
        privileged = own != null;
        requests.greeted(own, Hello.protocol(hello));
        prepare(link, hello, open, () -> {
            if (state() == State.GREETING && link.isOpen()) {
                inUse = true;
                becomeReady();
                listener().ready(node);
            }
        });
    }

    /** Sets the link up after its login, then runs the task. */
    void prepare(Link link, Reply hello, boolean open, Runnable done) {
        done.run();
    }

    /** Logs in again if the proxy's credentials have changed. */
    private void refreshLogin() {
        Link link = readyLink();
        Credentials own = node.ownCredentials();
        Credentials login = requests.login();
        if (link != null && !own.sameAs(login) && !(login == null && own.isAnonymous()) && takesAnyCommand()) {
            logInAgain(link);
        }
    }

    @Override
    protected final void flush(Link link) {
        refreshLogin();
        if (!link.isStalled() || silenceExpected) {
            requests.write(link);
        }
    }

    @Override
    public final boolean takesPushes() {
        return true;
    }

    @Override
    public final boolean mayBePush(byte type) {
        return type == '>' || (type == '*' && isSubscribedInResp2());
    }

    /** Such a link gets its messages as arrays, and takes few commands. One with no login cannot have subscribed. */
    private boolean isSubscribedInResp2() {
        return use == Budget.Use.PUBSUB
                && requests.protocol() == 2
                && requests.login() != null
                && state() != State.GREETING;
    }

    @Override
    public final void skipped(byte[] head) {
        if (!listener().skipped(node, head)) {
            abort("a message was too large for buffer-limit");
        }
    }

    @Override
    public final boolean push(Reply frame) {
        return listener().push(node, frame);
    }

    @Override
    protected final boolean expectsSilence() {
        return silenceExpected && state() != State.GREETING && link() != null;
    }

    @Override
    protected final boolean isHeld() {
        return requests.isBetween() || silenceExpected;
    }

    @Override
    protected final boolean isOptional() {
        return borrower != null;
    }

    @Override
    protected final boolean isWorthKeeping(Link link) {
        return node.holdsData();
    }

    @Override
    protected final boolean wantsLink() {
        long idle = node.headroom.isShort() || isDown() ? BRIEF_IDLE_NANOS : IDLE_NANOS;
        return use == Budget.Use.CONTROL
                || borrower != null
                || requests.hasUnsent()
                || loop.nanos() - usedNanos < idle
                || listener().holdsState(node);
    }

    /** Only control's requests end early: they are questions, while the others change the state of their link. */
    @Override
    protected final void timeOutInFlight(Link link) {
        if (use == Budget.Use.CONTROL) {
            requests.giveUpInFlight();
        }
    }

    @Override
    protected void linkLost(boolean wasReady) {
        requests.linkLost();
        silenceExpected = false;
        announceLoss();
    }

    private void announceLoss() {
        if (inUse) {
            inUse = false;
            listener().lost(node);
        }
    }

    @Override
    public final void retire(long graceNanos, boolean isDeposed) {
        super.retire(graceNanos, isDeposed);
        announceLoss();
        requests.refuse(request -> true, whyRetired());
    }

    /** Closes for good, turning away what is unsent. */
    final void leave(long graceNanos, boolean isDeposed) {
        retire(silenceExpected ? 0 : graceNanos, isDeposed);
    }

    @Override
    protected final void expire(long arrivedBeforeNanos) {
        if (requests.hasUnsent()) {
            requests.refuse(request -> request.arrivalNanos - arrivedBeforeNanos < 0, notSent());
        }
    }

    @Override
    protected void tick(long now) {
        super.tick(now);
        refreshLogin();
        requests.refuse(ControlRequest::isUnwanted, Reply.WITHDRAWN);
        Link link = readyLink();
        if (link == null) {
            return;
        }
        if (!isUnused()) {
            usedNanos = now;
        }
        if (!wantsLink()) {
            inUse = false;
            link.quit(UNNEEDED);
        } else if (isFree() && link.progress.blockedNanos() == 0) {
            killGhosts(link);
        } else if ((silenceExpected ? !link.carriesPops() : isSubscribedInResp2() && link.isIdle())
                && node.budget.locksControlOut()) {
            // This link may stay unable to kill ghosts for ever, so control would never get a place.
            link.quit("its place is needed for the control connection");
        }
    }

    /** Whether it can be given no further command. A block only delays one. */
    final boolean isTaken() {
        return listener().monitors(node);
    }

    /** Whether it has no work and no state. */
    final boolean isUnused() {
        return state() == State.RESTING
                || (requests.isEmpty() && !isHeld() && !listener().holdsState(node));
    }

    /** Whether the link is free for the proxy's own housekeeping. */
    final boolean isFree() {
        Link link = readyLink();
        return link != null && !link.isStalled() && privileged && takesAnyCommand();
    }

    private boolean takesAnyCommand() {
        return !isHeld() && !requests.isAway() && !isSubscribedInResp2();
    }

    final void askBack() {
        if (state() != State.RESTING && !isRetired()) {
            listener().askedBack(node);
        }
    }

    private Listener listener() {
        return borrower != null ? borrower : node.listener(use);
    }
}
