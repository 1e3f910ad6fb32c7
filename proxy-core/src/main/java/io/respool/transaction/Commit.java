package io.respool.transaction;

import io.respool.feature.Refusals;
import io.respool.link.Session;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Redirect;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/**
 * One use of a lease, in which transactions are sent under a real WATCH. A real watch has that already. For
 * virtual ones it sets a WATCH, which guards from then on, and has it confirmed that nothing changed before.
 *
 * <p>Several transactions may share it, and one MULTI. If Redis turns that away nothing has run, and each tries
 * again. Confined to its link's loop.
 */
final class Commit<M extends Commit.Member> {
    static final byte[] MULTI = Resp.command("MULTI");
    static final byte[] EXEC = Resp.command("EXEC");

    /** Why a transaction, of which nothing has run, has to try again. */
    enum Retry {
        /** The shared EXEC aborted, or was not sent, perhaps because of another member. */
        ABORTED_TOGETHER,
        /** Redis refused a command, perhaps another member's. */
        REFUSED_TOGETHER,
        REDIRECTED
    }

    /** A transaction. It is told exactly one of abort, fail, finish and retry. */
    interface Member {
        Session session();

        /** The keys of its watch, unless a real WATCH guards them already. */
        Collection<WatchedKey> keysToWatch();

        boolean isWatched();

        /** Whether it must not be sent: a watched key may have changed, or its client has been cut off. */
        boolean mustAbort();

        /** All that it sends when it is alone. */
        List<byte[]> commands();

        /** The commands between MULTI and EXEC. */
        List<byte[]> body();

        boolean selects();

        void abort();

        /** Ends it with an error, though nothing was sent. */
        void fail(Reply error);

        /** Takes a reply for each of its {@link #commands}, or for MULTI and EXEC alone. */
        void finish(List<Reply> replies);

        void retry(Retry why);
    }

    /** The leased link. */
    interface Wire<M> {
        Session session();

        void prepare(List<byte[]> commands, Consumer<List<Reply>> callback);

        /** Whether other clients' commands are kept off the link. */
        void setExclusive(boolean exclusive);

        /** Sends the member's commands. If it is switched, the link may be left with another user or database. */
        void runAndRelease(M member, boolean switched, Consumer<List<Reply>> callback);

        /**
         * The same for a MULTI that the members share. If it runs, each member's results are given out as they arrive, and the
         * callback gets an empty array for EXEC.
         */
        void shareAndRelease(
                List<byte[]> commands,
                List<M> members,
                boolean switched,
                BiConsumer<M, List<Reply>> results,
                Consumer<List<Reply>> callback);

        /** Clears the WATCH, and releases the lease. */
        void unwatch(boolean switched);
    }

    private enum State {
        NEW,
        /** The WATCH, or a change of user or database, is on its way. */
        PREPARING,
        /** The control connection is asked whether the keys changed before the WATCH. */
        CONFIRMING,
        /** MULTI to EXEC are on their way, and the lease is released. */
        RUNNING,
        DONE
    }

    private final Wire<M> wire;
    private final BiConsumer<List<M>, Runnable> confirmer;
    private List<M> members;
    private State state = State.NEW;
    private boolean switched;

    /** The confirmer dirties the watch of each member whose keys have changed by now, and then runs the task on this loop. */
    Commit(Wire<M> wire, List<M> members, BiConsumer<List<M>, Runnable> confirmer) {
        this.wire = wire;
        this.members = members;
        this.confirmer = confirmer;
    }

    private void moveTo(State next, String reason) {
        assert next.compareTo(state) > 0 : state + " cannot become " + next + ": " + reason;
        state = next;
    }

    void start() {
        List<WatchedKey> keys = new ArrayList<>();
        members.forEach(member -> keys.addAll(member.keysToWatch()));
        List<byte[]> change = WatchedKey.change(wire.session(), members.get(0).session());
        if (keys.isEmpty() && change.isEmpty()) {
            run();
            return;
        }
        moveTo(State.PREPARING, "the link is not ready for it");
        switched = !change.isEmpty() || keys.stream().anyMatch(key -> key.isOutside(wire.session()));
        wire.setExclusive(switched);
        wire.prepare(keys.isEmpty() ? change : WatchedKey.watchCommands(keys, wire.session()), replies -> {
            Reply error = Reply.firstError(replies);
            if (error != null) {
                notPrepared(error);
            } else if (keys.isEmpty()) {
                run();
            } else {
                moveTo(State.CONFIRMING, "a real WATCH guards the keys");
                switched = false;
                wire.setExclusive(false);
                confirmer.accept(members, this::run);
            }
        });
    }

    private void notPrepared(Reply error) {
        moveTo(State.DONE, "the link could not be prepared");
        wire.unwatch(switched);
        if (error.isPassingError() || Redirect.is(error)) {
            members.forEach(Member::abort);
        } else if (members.size() > 1) {
            members.forEach(member -> member.retry(Retry.REFUSED_TOGETHER));
        } else {
            members.get(0).fail(Reply.of(Refusals.ofExec(error.text())));
        }
    }

    private void run() {
        boolean sharedWatch = members.size() > 1;
        List<M> all = members;
        List<M> aborting = new ArrayList<>();
        members = new ArrayList<>(all.size());
        all.forEach(member -> (member.mustAbort() ? aborting : members).add(member));
        if (members.isEmpty()) {
            moveTo(State.DONE, "no member is left");
            wire.unwatch(switched);
        } else if (sharedWatch) {
            moveTo(State.RUNNING, "nothing has changed");
            wire.shareAndRelease(
                    sharedCommands(), List.copyOf(members), switched, this::ran, replies -> answered(replies, true));
        } else {
            moveTo(State.RUNNING, "nothing has changed");
            wire.runAndRelease(
                    members.get(0), switched || members.get(0).selects(), replies -> answered(replies, false));
        }
        aborting.forEach(Member::abort);
    }

    private List<byte[]> sharedCommands() {
        List<byte[]> commands = new ArrayList<>(List.of(MULTI));
        members.forEach(member -> commands.addAll(member.body()));
        commands.add(EXEC);
        return commands;
    }

    private void ran(M member, List<Reply> results) {
        members.remove(member);
        List<byte[]> frames = new ArrayList<>(results.size());
        results.forEach(result -> frames.add(result.bytes()));
        member.finish(List.of(Reply.of(Resp.OK), results.get(0).isLost() ? Reply.LOST : Reply.of(Resp.array(frames))));
    }

    /** Ends the members that have not had their results. */
    private void answered(List<Reply> replies, boolean shared) {
        moveTo(State.DONE, "Redis has answered");
        Reply last = replies.get(replies.size() - 1);
        Reply multi =
                replies.get(shared ? 0 : replies.size() - members.get(0).body().size() - 2);
        // Inside MULTI commands are only queued, so no script has had a say in these errors.
        boolean redirected =
                !multi.isError() && last.isError() && replies.stream().anyMatch(Redirect::is);
        if (redirected || last.isNotSent(NotSent.LEASE_LOST) || last.isNotSent(NotSent.NODE_LEFT)) {
            members.forEach(member -> {
                if (member.isWatched()) {
                    member.abort();
                } else {
                    member.retry(Retry.REDIRECTED);
                }
            });
        } else if (!shared) {
            members.get(0).finish(replies);
        } else if (last.isNull() || last.isNotSent(NotSent.WITHDRAWN)) {
            members.forEach(member -> member.retry(Retry.ABORTED_TOGETHER));
        } else if (multi.isError()) {
            members.forEach(member -> member.finish(List.of(multi, last)));
        } else if (last.isError()) {
            members.forEach(member -> member.retry(Retry.REFUSED_TOGETHER));
        }
    }
}
