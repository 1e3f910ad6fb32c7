package io.respool.auth;

import io.respool.command.Capabilities;
import io.respool.command.Capability;
import io.respool.command.Command;
import io.respool.command.Server;
import io.respool.link.Credentials;
import io.respool.node.Control;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Router;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Asks Redis whether a user may run a command, without running it, for the commands that the proxy answers itself. Any
 * thread may call it. A callback gets the refusal, if there is one: on the home loop, or at once if consent is known.
 */
public final class Rights {
    private static final long PAUSE_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final byte[] MULTI = Resp.command("MULTI");

    private static final byte[] DISCARD = Resp.command("DISCARD");

    /** Ends a transaction for any user and applies nothing, where a DISCARD might be denied. */
    private static final byte[] REJECTED_EXEC = Resp.command("EXEC", "never");

    private static final Reply CANNOT_CHECK = Reply.error(
            "NOPERM respool cannot check this user's rights: allow it MULTI and DISCARD, or allow the proxy's own user"
                    + " ACL DRYRUN (on Redis 6.2, ACL GETUSER and COMMAND; on Valkey, SELECT too)");

    private final Router router;

    public Rights(Router router) {
        this.router = router;
    }

    public void check(Login login, int db, Command command, Request request, Consumer<Optional<Reply>> callback) {
        if (login.mayRun(db, command, request)) {
            callback.accept(Optional.empty());
            return;
        }
        Consumer<Optional<Reply>> remembering = refusal -> {
            if (refusal.isEmpty()) {
                login.remember(db, command, request);
            }
            callback.accept(refusal);
        };
        Server server = router.upstreams().server();
        Control control = router.topology().firstPrimary().control();
        Runnable byProbe = () -> probe(login, db, command, request, refusal -> {
            if (refusal.orElse(null) == CANNOT_CHECK && !server.release().hasSubcommands() && control.isPrivileged()) {
                byRules(control, login, command, request, remembering);
            } else {
                remembering.accept(
                        refusal.map(Rights::cause).filter(error -> error.isError("NOPERM") || !error.isAnswered()));
            }
        });
        if (control.capabilities().lacks(Capability.ACL_DRYRUN) || !control.isPrivileged()) {
            byProbe.run();
            return;
        }
        List<String> arguments = request.arguments(0);
        arguments.addAll(0, List.of("DRYRUN", login.credentials().user()));
        List<byte[]> question =
                new ArrayList<>(dependsOnDatabase(login, command) ? List.of(Resp.select(db)) : List.of());
        question.add(Resp.command("ACL", arguments));
        control.send(question, replies -> {
            Reply reply = replies.get(replies.size() - 1);
            if (replies.stream().noneMatch(Reply::isError)) {
                remembering.accept(
                        reply.type() == '+' ? Optional.empty() : Optional.of(server.permissionError(reply.text())));
            } else {
                if (reply.isError("NOPERM") || reply.isError("ERR unknown")) {
                    control.refused(Capability.ACL_DRYRUN, reply);
                }
                byProbe.run();
            }
        });
    }

    /** Whether control, which stays in the database last selected on it, must first go to the client's. */
    private boolean dependsOnDatabase(Login login, Command command) {
        return router.upstreams().server().hasRightsByDatabase()
                && !login.credentials().isUnrestricted()
                && (command.takesKeys() || command.has(Command.READS | Command.WRITES | Command.SCRIPT));
    }

    /** Whether the refusal says only that the command could not be judged in that database. */
    public static boolean isNoSuchDatabase(Reply refusal) {
        return refusal.isError(Resp.OWN_ERROR + "ERR DB index is out of range");
    }

    /** A refused EXEC has its reason wrapped. */
    private static Reply cause(Reply error) {
        int reason = error.text().indexOf("NOPERM");
        return error.isError("EXECABORT") && reason > 0
                ? Reply.error(error.text().substring(reason))
                : error;
    }

    private static void byRules(
            Control control, Login login, Command command, Request request, Consumer<Optional<Reply>> callback) {
        List<byte[]> questions = List.of(
                Resp.command("ACL", "GETUSER", login.credentials().user()),
                Resp.command("COMMAND", "INFO", request.get(0)));
        control.send(questions, replies -> {
            Reply user = replies.get(0);
            Reply infos = replies.get(replies.size() - 1);
            if (user.isAggregate()
                    && infos.isAggregate()
                    && infos.elements().get(0).isAggregate()) {
                callback.accept(new Rules(new UserRecord(user))
                        .refusal(command, request, infos.elements().get(0)));
            } else {
                callback.accept(replies.stream()
                        .filter(reply -> !reply.isAnswered())
                        .findFirst()
                        .or(() -> Optional.of(CANNOT_CHECK)));
            }
        });
    }

    /** Queues the command, as its user, in a transaction that is then thrown away. Any error is a refusal. */
    public void probe(Login login, int db, Command command, Request request, Consumer<Optional<Reply>> callback) {
        Control control = router.topology().firstPrimary().control();
        if (wouldBePostponed(command)) {
            router.upstreams().homeLoop().after(PAUSE_POLL_NANOS, () -> probe(login, db, command, request, callback));
            return;
        }
        Capabilities can = control.capabilities();
        if (can.has(Capability.STRICT_EXEC) && !can.has(Capability.EXEC_DISCARDS)) {
            control.probeDiscardAs(login.credentials(), () -> probeSafely(login, db, command, request, callback));
        } else {
            probeSafely(login, db, command, request, callback);
        }
    }

    /** Redis would then hold up every login too, and the CLIENT UNPAUSE behind it. */
    private boolean wouldBePostponed(Command command) {
        return command.has(Command.WRITES | Command.MAY_REPLICATE)
                && router.topology().firstPrimary().areWritesPaused();
    }

    private boolean execDiscards() {
        return router.topology().firstPrimary().control().capabilities().has(Capability.EXEC_DISCARDS);
    }

    private void probeSafely(
            Login login, int db, Command command, Request request, Consumer<Optional<Reply>> callback) {
        if (execDiscards()) {
            queue(login, db, command, request, REJECTED_EXEC, callback);
            return;
        }
        // Only DISCARD ends a transaction harmlessly there. Outside one, it shows whether the user may run it.
        router.askAs(login.credentials(), List.of(DISCARD), List.of(), replies -> {
            Reply reply = replies.get(0);
            if (reply.isError("ERR DISCARD")) {
                queue(login, db, command, request, DISCARD, callback);
            } else if (reply.isError("WRONGPASS")) {
                callback.accept(Optional.of(Credentials.NO_LONGER_ACCEPTED));
            } else {
                callback.accept(Optional.of(reply.isPassingError() ? unjudged(reply) : CANNOT_CHECK));
            }
        });
    }

    private void queue(
            Login login, int db, Command command, Request request, byte[] ending, Consumer<Optional<Reply>> callback) {
        Credentials user = login.credentials();
        // Valkey refuses a queued WATCH before it looks at rights, so it is run and then undone.
        boolean runs = command.is("watch") && command.has(Command.NO_MULTI);
        byte[] begin = runs ? Logins.proof(router) : MULTI;
        byte[] end = runs && ending == DISCARD ? Resp.command("UNWATCH") : ending;
        // The user may be in a database that it could not select, so the proxy's own selects it.
        boolean byDatabase = dependsOnDatabase(login, command);
        boolean selects =
                byDatabase && router.topology().firstPrimary().control().isPrivileged();
        List<byte[]> opening = selects
                ? List.of(router.upstreams().ownCredentials().auth(), Resp.select(db), user.auth(), begin)
                : List.of(begin);
        // With no login for that, the user queues the SELECT. A refusal for the wrong database would hide any other.
        List<byte[]> queued =
                byDatabase && !selects ? List.of(Resp.select(db), request.bytes(), end) : List.of(request.bytes(), end);
        // By the time it is written, the link may lead to another server, or writes may be paused.
        BooleanSupplier unsafe = () -> (ending == REJECTED_EXEC && !execDiscards()) || wouldBePostponed(command);
        router.askAs(user, opening, queued, unsafe, replies -> {
            Reply ended = replies.get(replies.size() - 1);
            if (ended.isNotSent(NotSent.WITHDRAWN)) {
                probe(login, db, command, request, callback);
                return;
            }
            if (end == DISCARD
                    && ended.isAnswered()
                    && ended.isError()
                    && !ended.isError("ERR DISCARD")
                    && !replies.get(0).isError()) {
                router.topology().firstPrimary().control().abort("a transaction could not be discarded");
            }
            if (replies.get(0).isError("NOPERM") && !request.keyword(0).equals("multi")) {
                callback.accept(Optional.of(CANNOT_CHECK));
            } else if (replies.get(0).isError("WRONGPASS")) {
                callback.accept(Optional.of(Credentials.NO_LONGER_ACCEPTED));
            } else if (replies.get(0).isError()
                    && replies.get(0).isAnswered()
                    && !replies.get(0).isError("NOPERM")) {
                // A MULTI or a SELECT that fails leaves the command unjudged, which must not pass for consent.
                callback.accept(Optional.of(unjudged(replies.get(0))));
            } else {
                // A queued SELECT may have been refused, so Redis judges the database when the command runs.
                callback.accept(Optional.of(replies.get(replies.size() - 2))
                        .filter(reply -> reply.isError() && (selects || !reply.isError(Server.DATABASE_DENIED))));
            }
        });
    }

    private static Reply unjudged(Reply error) {
        return error.isAnswered() ? Reply.notSent(NotSent.SET_UP_REFUSED, error.text()) : error;
    }
}
