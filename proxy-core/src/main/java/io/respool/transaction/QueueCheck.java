package io.respool.transaction;

import io.respool.auth.Login;
import io.respool.auth.Rights;
import io.respool.command.Capability;
import io.respool.command.Command;
import io.respool.command.Kind;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Statement;
import io.respool.lane.Traffic;
import io.respool.net.Countdown;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Finds what Redis would have answered to commands as they were queued, without sending it the transaction. Confined to its client's loop. */
final class QueueCheck {
    /** How many commands Redis is asked about at a time. */
    private static final int SLICE = 256;

    private final Caller client;
    private final Deployment deployment;

    /** The database that the commands so far would leave selected. */
    private int db;

    QueueCheck(Caller client, Deployment deployment) {
        this.deployment = deployment;
        this.client = client;
        db = client.state().db;
    }

    /** Gives the verdict on each command in order: its refusal, or nothing. The client is suspended while Redis is asked. */
    void judge(List<Queued> entries, BiConsumer<Queued, Optional<Reply>> verdict) {
        Login login = client.state().verified();
        int known = 0;
        for (; known < entries.size() && isKnownToPass(login, entries.get(known)); known++) {
            follow(entries.get(known));
            verdict.accept(entries.get(known), Optional.empty());
        }
        int from = known;
        int to = Math.min(entries.size(), from + SLICE);
        if (from < to) {
            client.sequence()
                    .afterReplies(() -> ask(login, entries.subList(from, to), refusals -> {
                        IntStream.range(from, to).forEach(i -> verdict.accept(entries.get(i), refusals.get(i - from)));
                        judge(entries.subList(to, entries.size()), verdict);
                    }));
        }
    }

    /** Gives the error with which the server would turn the EXEC itself away, if its state may call for one. */
    void judgeExec(Statement exec, Consumer<Optional<Reply>> callback) {
        if (mayBeRefusedForState()) {
            client.sequence()
                    .afterReplies(() -> deployment
                            .rights()
                            .probe(
                                    client.state().verified(),
                                    db,
                                    exec.command(),
                                    exec.request(),
                                    client.sequence()
                                            .await(refusal -> callback.accept(
                                                    refusal.filter(error -> error.isError("EXECABORT"))))));
        } else {
            callback.accept(Optional.empty());
        }
    }

    private boolean isKnownToPass(Login login, Queued entry) {
        return !needsProbe(entry) && login.mayRun(db, entry.command(), entry.request());
    }

    private void follow(Queued entry) {
        Long selected = entry.command().is("select") && isWellFormed(entry)
                ? Resp.integerOrNull(entry.request().get(1))
                : null;
        db = selected == null ? db : selected.intValue();
    }

    private void ask(Login login, List<Queued> entries, Consumer<List<Optional<Reply>>> callback) {
        List<Optional<Reply>> refusals = new ArrayList<>(Collections.nCopies(entries.size(), Optional.empty()));
        Countdown verdicts = new Countdown(client.sequence().await(() -> callback.accept(refusals)));
        for (int i = 0; i < entries.size(); i++) {
            int index = i;
            Queued entry = entries.get(i);
            Consumer<Optional<Reply>> note = verdicts.then(refusal -> refusals.set(index, refusal));
            ask(login, db, entry, refusal -> {
                if (refusal.filter(Rights::isNoSuchDatabase).isPresent()) {
                    // The SELECT that was queued before it will fail too.
                    client.loop().execute(() -> ask(login, client.state().db, entry, note));
                } else {
                    note.accept(refusal);
                }
            });
            follow(entry);
        }
        verdicts.start();
    }

    private void ask(Login login, int database, Queued entry, Consumer<Optional<Reply>> callback) {
        if (needsProbe(entry)) {
            deployment.rights().probe(login, database, entry.command(), entry.request(), callback);
        } else {
            deployment.rights().check(login, database, entry.command(), entry.request(), callback);
        }
    }

    /** Whether only Redis itself can say if it would queue the command. */
    private boolean needsProbe(Queued entry) {
        return !isWellFormed(entry) || mayBeRefusedForState();
    }

    /** A probe of a write would stall in a pause, and be redirected in a cluster. Other servers refuse in other ways. */
    private boolean mayBeRefusedForState() {

        return deployment.upstreams().expectsRefusals()
                && !deployment.router().redirects()
                && deployment.server().capabilities().has(Capability.STRICT_EXEC)
                && !deployment
                        .router()
                        .topology()
                        .firstPrimary()
                        .data(client.loop())
                        .lane(client.state().session(), Traffic.ORDINARY)
                        .isDelayed();
    }

    static boolean isNoSuchSubcommand(Command command) {
        return command.hasSubcommands() && !command.name().contains("|");
    }

    private static boolean isWellFormed(Queued entry) {
        Command command = entry.command();
        return command.exists()
                && command.acceptsArgumentsOf(entry.request())
                && !command.has(Command.NO_MULTI)
                && !isNoSuchSubcommand(command)
                && command.kind() != Kind.GUARDED;
    }
}
