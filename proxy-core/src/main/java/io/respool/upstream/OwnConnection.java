package io.respool.upstream;

import io.respool.config.Settings;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A RESP3 connection on which the proxy speaks for itself. It opens on first use. Any thread may send; callbacks run
 * on the home loop, in the order of the replies and pushes.
 */
public class OwnConnection extends Connection {
    private static final Reply NO_LOGIN = Reply.notSent(
            NotSent.SET_UP_REFUSED,
            Resp.ownError(
                    "this needs a login for the proxy itself, and Redis wants a password; put one in the upstream URL"));

    /** Told of what comes unasked, on the home loop. */
    public interface Listener {
        /** Takes a frame that came unasked, or returns false if it answers a command after all. */
        default boolean push(Node node, Reply frame) {
            return false;
        }

        /** A link that was in use has gone, and its state in Redis with it. */
        void lost(Node node);

        default void ready(Node node) {}
    }

    /**
     * Commands waiting for the link.
     *
     * @param user who runs them; null for the proxy
     * @param then sent only if all the first commands succeed, with nothing in between
     */
    private record Errand(
            @Nullable Credentials user,
            List<byte[]> first,
            List<byte[]> then,
            long arrivalNanos,
            Consumer<List<Reply>> callback) {

        void refuse(Reply error) {
            callback.accept(Collections.nCopies(first.size() + then.size(), error));
        }
    }

    private final Budget.Use use;
    private final ArrayDeque<Errand> errands = new ArrayDeque<>();
    private @Nullable Credentials login;
    private volatile boolean privileged;
    private boolean inUse;
    private boolean between;
    private boolean silenceExpected;

    OwnConnection(Node node, Loop loop, Budget.Use use) {
        super(node, loop, use);
        this.use = use;
    }

    /** Whether it was last logged in as the proxy. If not, it can only run commands as a client's user. */
    public boolean isPrivileged() {
        return privileged;
    }

    public void send(byte[] command, Consumer<Reply> callback) {
        send(List.of(command), replies -> callback.accept(replies.get(0)));
    }

    public void send(List<byte[]> commands, Consumer<List<Reply>> callback) {
        submit(new Errand(null, commands, List.of(), System.nanoTime(), callback));
    }

    /**
     * Runs commands as a client's user, giving one reply for each. If Redis refuses the login, each reply is that error.
     *
     * @param harmless commands that do no harm even if they run as the proxy
     * @param guarded sent only once the login and the harmless commands have succeeded; otherwise they get that error
     */
    public void sendAs(Credentials user, List<byte[]> harmless, List<byte[]> guarded, Consumer<List<Reply>> callback) {
        submit(new Errand(user, harmless, guarded, System.nanoTime(), callback));
    }

    /** Says, on the home loop, whether what is in flight blocks or streams, so that silence is no sign of a dead link. */
    public void expectSilence(boolean expected) {
        silenceExpected = expected;
    }

    /** Redis's id of this connection; empty if it is not known. */
    public String id() {
        return serverId();
    }

    /** Replaces the link, on the home loop, to be rid of its state. */
    public void renew() {
        Link link = link();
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

    private void submit(Errand errand) {
        if (!loop.isCurrent()) {
            loop.execute(() -> submit(errand));
        } else if (isRetired()) {
            loop.atEndOfTurn(() -> errand.refuse(Node.LEFT));
        } else {
            errands.add(errand);
            start();
            flushSoon();
        }
    }

    @Override
    final void greeted(Link link, @Nullable Credentials own, Reply hello, boolean open) {
        login = own;
        privileged = own != null;
        prepare(link, hello, open, () -> {
            inUse = true;
            becomeReady();
            listener().ready(node);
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
        if (link != null && !own.sameAs(login) && !(login == null && own.isAnonymous()) && !isHeld()) {
            logIn(link);
        }
    }

    @Override
    final void flush(Link link) {
        refreshLogin();
        for (Errand errand; readyLink() != null && !between && !isRetired() && (errand = errands.poll()) != null; ) {
            loop.pacer.hurry();
            if (errand.user() != null) {
                writeAs(errand.user(), errand, link);
            } else if (login == null) {
                errand.refuse(NO_LOGIN);
            } else {
                link.write(new Call(errand.first(), errand.callback()));
            }
        }
    }

    private void writeAs(Credentials user, Errand errand, Link link) {
        List<byte[]> commands = new ArrayList<>(errand.first());
        commands.add(0, user.auth());
        between = !errand.then().isEmpty();
        link.write(commands, replies -> {
            List<Reply> first = replies.subList(1, replies.size());
            if (replies.get(0).isError("WRONGPASS")) {
                user.markRefused();
            }
            if (errand.then().isEmpty()) {
                errand.callback()
                        .accept(replies.get(0).isError() ? Collections.nCopies(first.size(), replies.get(0)) : first);
            } else {
                writeGuarded(user, errand, link, replies);
            }
        });
        if (!between) {
            restoreLogin(user, link);
        }
    }

    private void writeGuarded(Credentials user, Errand errand, Link link, List<Reply> earlier) {
        Reply failure = earlier.stream().filter(Reply::isError).findFirst().orElse(null);
        UnaryOperator<List<Reply>> joined = later -> {
            List<Reply> all = new ArrayList<>(earlier.subList(1, earlier.size()));
            all.addAll(later);
            return all;
        };
        if (failure == null) {
            link.write(errand.then(), later -> errand.callback().accept(joined.apply(later)));
        } else {
            if (!earlier.get(earlier.size() - 1).isError()) {
                // The last command may have been a MULTI.
                link.write(Call.ignoring(Resp.command("EXEC")));
            }
            errand.refuse(failure);
        }
        restoreLogin(user, link);
        between = false;
        flushSoon();
    }

    private void restoreLogin(Credentials user, Link link) {
        if (login != null && !login.user().equals(user.user())) {
            link.write(List.of(login.auth()), replies -> {
                if (replies.get(0).isError()) {
                    link.abort("Redis no longer accepts the proxy's own login");
                }
            });
        }
    }

    @Override
    final boolean takesPushes() {
        return true;
    }

    @Override
    final boolean push(Reply frame) {
        return listener().push(node, frame);
    }

    @Override
    final boolean expectsSilence() {
        return silenceExpected && readyLink() != null;
    }

    @Override
    final boolean isHeld() {
        return between || silenceExpected;
    }

    @Override
    void linkLost(boolean wasReady) {
        between = false;
        silenceExpected = false;
        announceLoss();
    }

    private void announceLoss() {
        if (inUse) {
            inUse = false;
            listener().lost(node);
        }
    }

    /** Closes for good, turning away what is unsent. */
    final void leave(long graceNanos) {
        retire(silenceExpected ? 0 : graceNanos);
        announceLoss();
        for (Errand errand; (errand = errands.poll()) != null; ) {
            errand.refuse(Node.LEFT);
        }
    }

    @Override
    final void expire(long arrivedBeforeNanos) {
        for (Errand first; (first = errands.peek()) != null && first.arrivalNanos() - arrivedBeforeNanos < 0; ) {
            errands.remove().refuse(notSent());
        }
    }

    @Override
    void tick(long now) {
        super.tick(now);
        refreshLogin();
        Link link = readyLink();
        if (link != null && isFree() && link.stalledNanos(now) == 0) {
            killGhosts(link);
        } else if (link != null
                && silenceExpected
                && node.budget.locksControlOut(upstreams.settings().get(Settings.BUDGET))) {
            // It could be held for ever, and no ghost can be killed through it.
            link.quit("its place is needed for the control connection");
        }
    }

    /** Whether the link is free for the proxy's own housekeeping. */
    final boolean isFree() {
        Link link = readyLink();
        return link != null && login != null && !isHeld() && !isRetired();
    }

    private Listener listener() {
        return node.listener(use);
    }
}
