package io.respool.upstream;

import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A node's control connection. It hears of changes to armed keys, learns the server's commands and limits, and
 * carries the checks that must not hold up a data connection. It never writes.
 */
public final class Control extends OwnConnection {
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long REFRESH_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final byte[] CACHING = Resp.command("CLIENT", "CACHING", "yes");

    private volatile boolean up;
    private volatile boolean inSync = true;
    private volatile boolean openToAnonymous;
    private volatile @Nullable Reply trackingRefusal;
    private boolean described;
    private boolean configReadable;
    private boolean chore;
    private long refreshedNanos;

    Control(Node node, Loop loop) {
        super(node, loop, Budget.Use.CONTROL);
    }

    public boolean isUp() {
        return up;
    }

    /** False for a replica that, when last asked, had not got its primary's data or had lost its link to it. */
    public boolean isInSync() {
        return inSync;
    }

    /** Whether, when this connection opened, Redis let it in without a password. */
    public boolean wasOpenToAnonymous() {
        return openToAnonymous;
    }

    /** Why armed keys are not tracked; null if they are. */
    public @Nullable Reply trackingRefusal() {
        return trackingRefusal;
    }

    /** The two commands that run a read and have Redis report the next change to its keys. */
    public static List<byte[]> armed(byte[] read) {
        return List.of(CACHING, read);
    }

    @Override
    void prepare(Link link, Reply hello, boolean open, Runnable done) {
        // A second login on the same link says nothing of how Redis treats newcomers.
        openToAnonymous = !up && open;
        Runnable finish = () -> {
            if (link.isOpen()) {
                up = true;
                node.reportUp();
                done.run();
            }
        };
        if (!isPrivileged() || !node.holdsData()) {
            finish.run();
            return;
        }
        configReadable = true;
        described = false;
        track(link);
        describe(link, finish);
    }

    private void track(Link link) {
        link.write(Call.of(Resp.command("CLIENT", "TRACKING", "on", "OPTIN"), reply -> {
            trackingRefusal = reply.isError() ? reply : null;
        }));
    }

    private void describe(Link link, Runnable done) {
        refreshedNanos = System.nanoTime();
        List<byte[]> commands = new ArrayList<>(List.of(Resp.command("HELLO", "3")));
        boolean withConfig = configReadable;
        if (withConfig) {
            commands.add(Resp.command("CONFIG", "GET", "proto-max-bulk-len"));
            commands.add(Resp.command("CONFIG", "GET", "client-query-buffer-limit"));
        }
        if (node.role() == Node.Role.REPLICA) {
            link.write(Call.of(
                    Resp.command("INFO", "replication"),
                    info -> inSync = !info.infoField("master_link_status").equals("down")));
        }
        link.send(new Call(commands, replies -> {
            Reply hello = replies.get(0);
            node.measured(refreshedNanos);
            if (withConfig) {
                configReadable = !replies.get(1).isError() || replies.get(1).isPassingError();
                upstreams.limit(number(replies.get(1)), number(replies.get(2)));
            }
            if (hello.isError() || node.role() == Node.Role.REPLICA || (described && upstreams.greet(hello))) {
                done.run();
                return;
            }
            link.send(Call.of(Resp.command("COMMAND"), listed -> {
                if (!listed.isLost()) {
                    described = !listed.isPassingError();
                    upstreams.describe(hello, listed);
                }
                done.run();
            }));
        }));
    }

    private static long number(Reply config) {
        List<Reply> pair = config.elements();
        return pair.size() == 2 ? pair.get(1).integer() : -1;
    }

    /** Reads the server's limits again, and then runs the task on the home loop. */
    public void refresh(Runnable done) {
        Consumer<Reply> inTurn = unused -> {
            Link link = readyLink();
            if (link != null && isFree()) {
                describe(link, done);
            } else {
                done.run();
            }
        };
        send(Resp.command("HELLO"), inTurn);
    }

    @Override
    void tick(long now) {
        super.tick(now);
        Link link = readyLink();
        if (link == null || !isFree() || chore || !node.holdsData()) {
            return;
        }
        Reply refusal = trackingRefusal;
        boolean unfinished =
                (refusal != null && refusal.isPassingError()) || (!described && node.role() != Node.Role.REPLICA);
        if (now - refreshedNanos > (unfinished ? RETRY_NANOS : REFRESH_NANOS)) {
            if (refusal != null && refusal.isPassingError()) {
                track(link);
            }
            chore = true;
            describe(link, () -> chore = false);
        }
    }

    @Override
    void linkLost(boolean wasReady) {
        up = false;
        super.linkLost(wasReady);
    }
}
