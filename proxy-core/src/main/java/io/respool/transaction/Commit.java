package io.respool.transaction;

import io.respool.feature.Refusals;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Router;
import io.respool.transaction.Watching.Watched;
import io.respool.upstream.Call;
import io.respool.upstream.Lease;
import io.respool.upstream.Node;
import io.respool.upstream.Session;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * One turn on a leased link, for transactions that have watched keys. It sets a real WATCH, which guards from then on.
 * The control connection then confirms that nothing changed before, and only then is anything sent.
 *
 * <p>Transactions that cannot affect each other's watched keys share the turn, and one MULTI. If Redis turns that away
 * nothing has run, and each tries again.
 */
final class Commit {
    private static final byte[] MULTI = Resp.command("MULTI");
    private static final byte[] EXEC = Resp.command("EXEC");

    private final Loop loop;
    private final Router router;
    private final Watches watches;
    private final Lease lease;
    private final Node node;
    private final Consumer<Exec> again;
    private final boolean shared;
    private List<Exec> members;
    private boolean switches;

    /** Those that have to try again are given to the consumer. */
    Commit(
            Loop loop,
            Router router,
            Watches watches,
            Lease lease,
            Node node,
            List<Exec> members,
            Consumer<Exec> again) {
        this.loop = loop;
        this.router = router;
        this.watches = watches;
        this.lease = lease;
        this.node = node;
        this.members = members;
        this.again = again;
        shared = members.size() > 1;
    }

    void run() {
        List<byte[]> commands = watchCommands(lease.session());
        if (commands.isEmpty()) {
            send();
            return;
        }
        switches = commands.size() > 1;
        if (switches) {
            lease.suspend();
        }
        lease.prepare(
                commands,
                replies -> replies.stream()
                        .filter(Reply::isError)
                        .findFirst()
                        .ifPresentOrElse(this::watchFailed, this::confirm));
    }

    /** Each key is watched as the user, and in the database, that its WATCH had. */
    private List<byte[]> watchCommands(Session session) {
        Map<Session, List<String>> groups = new LinkedHashMap<>();
        for (Exec member : members) {
            for (Watched key : member.watched()) {
                groups.computeIfAbsent(
                                new Session(key.user(), key.db(), session.protocol(), session.noTouch()),
                                unused -> new ArrayList<>())
                        .add(key.key());
            }
        }
        List<byte[]> commands = new ArrayList<>();
        groups.forEach((then, keys) -> {
            commands.addAll(change(session, then));
            commands.add(Resp.command("WATCH", keys));
            commands.addAll(change(then, session));
        });
        return commands;
    }

    private static List<byte[]> change(Session from, Session to) {
        List<byte[]> commands = new ArrayList<>();
        if (!to.credentials().sameAs(from.credentials())) {
            commands.add(to.credentials().auth());
        }
        if (to.db() != from.db()) {
            commands.add(Resp.select(to.db()));
        }
        return commands;
    }

    private void watchFailed(Reply failure) {
        giveUp();
        if (failure.isPassingError() || Delivery.isRedirect(failure)) {
            members.forEach(Exec::abort);
        } else if (shared) {
            retry(true);
        } else {
            members.get(0).finish(Reply.of(Refusals.ofExec(failure.text())));
        }
    }

    private void confirm() {
        lease.resume();
        watches.confirm(
                members.stream().map(Exec::watch).toList(),
                node,
                () -> loop.execute(() -> {
                    List<Exec> unchanged = new ArrayList<>();
                    for (Exec member : members) {
                        if (member.isDirty()) {
                            member.abort();
                        } else {
                            unchanged.add(member);
                        }
                    }
                    members = unchanged;
                    if (members.isEmpty()) {
                        giveUp();
                    } else {
                        send();
                    }
                }));
    }

    /** An empty transaction clears the WATCH even for a user who may not run UNWATCH. */
    private void giveUp() {
        lease.send(Call.ignoring(MULTI, EXEC), 0);
        lease.release(switches);
    }

    private void send() {
        List<byte[]> commands = new ArrayList<>(shared ? List.of(MULTI) : List.of());
        int traits = 0;
        for (Exec member : members) {
            commands.addAll(shared ? member.body() : member.commands());
            traits |= member.traits();
        }
        if (shared) {
            commands.add(EXEC);
        }
        lease.send(new Call(commands, this::answered), traits);
        lease.release(members.get(0).selects());
    }

    private void answered(List<Reply> replies) {
        Reply last = replies.get(replies.size() - 1);
        boolean notRun = last.isError()
                && replies.stream()
                        .anyMatch(reply -> Delivery.isRedirect(reply) || reply.isNotSent(NotSent.LEASE_LOST));
        if (notRun && !members.get(0).watched().isEmpty()) {
            members.forEach(Exec::abort);
        } else if (notRun
                && router.upstreams().isCluster()
                && replies.stream().anyMatch(Delivery::isRedirect)
                && !last.isError(Exec.MULTI_REFUSED)) {
            awaitSlot(members.get(0));
        } else if (!shared || last.isLost() || last.isError(Exec.MULTI_REFUSED)) {
            members.forEach(member -> member.finish(member.outcome(replies)));
        } else if (!last.isAggregate()) {
            retry(last.isError());
        } else {
            List<Reply> results = last.elements();
            int from = 0;
            for (Exec member : members) {
                int to = from + member.body().size();
                member.finish(Reply.of(Resp.array(
                        results.subList(from, to).stream().map(Reply::bytes).toList())));
                from = to;
            }
        }
    }

    /** A transaction that is here only for its SELECT goes again, until its slot has settled on a node. */
    private void awaitSlot(Exec member) {

        router.requestRefresh();
        if (router.mayWait(member.arrivalNanos())) {
            loop.after(Router.RETRY_NANOS, () -> again.accept(member));
        } else {
            member.finish(Delivery.untaken(member.slot()));
        }
    }

    private void retry(boolean alone) {
        for (Exec member : members) {
            member.noteSharedFailure(alone);
            again.accept(member);
        }
    }
}
