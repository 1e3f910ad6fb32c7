package io.respool.feature;

import io.respool.command.Command;
import io.respool.memory.Account;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.stats.CloseReason;
import io.respool.upstream.Lane;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One client, as a feature sees it. Its commands are served one at a time, and the <i>current</i> command is the one
 * being served. Call it on its loop.
 */
public interface Caller {
    long id();

    Loop loop();

    Deployment deployment();

    ClientState state();

    /** The features' client halves. Use a {@link PartKey} to get one. */
    Parts parts();

    /** Where every byte that is held for it must be charged. */
    Account account();

    Pushes pushes();

    /** Answers the current command, unless CLIENT REPLY has turned that off. */
    void reply(byte[] reply);

    /** The same, for a reply that is too large to be held whole. */
    PartialReply replyInParts();

    /**
     * Notes, for the statistics, that a command which a feature served has its outcome now.
     *
     * @param inner the commands that an EXEC ran
     */
    void served(Statement statement, List<Statement> inner, boolean lost);

    default void served(Statement statement) {
        served(statement, List.of(), false);
    }

    /** Holds its later commands until the suspension is resumed. This is the one way to make a client wait. */
    Suspension suspend();

    /** Runs the step once every earlier command has been answered, suspending the client until then. */
    void afterReplies(Runnable step);

    /** Runs the step when all suspensions have ended, before any later command. Steps keep their order. */
    void then(Runnable step);

    /** Runs the task if its user may run the command, and else rejects the command. */
    void ifPermitted(Command command, Request request, Runnable task);

    /** Serves a command that has passed every check: by its handler, or else by forwarding it. */
    void execute(Command command, Request request);

    /** Forwards a command, with whatever the features do around it. */
    void forward(Command command, Request request);

    /**
     * Sends one command wherever it belongs, unseen by the features, and then runs the task.
     *
     * @param edit changes the reply on its way to the client; null to let it stream
     */
    void send(Command command, Request request, @Nullable Function<Reply, byte[]> edit, Runnable sent);

    /** Sends commands to one node together, in the client's order, and then runs the task. */
    void send(Batch batch, Runnable sent);

    /** The lane of the command that was just forwarded; null if its commands may go to different nodes. */
    @Nullable
    Lane lane();

    /** Whether any command was redirected since it last had nothing in flight. */
    boolean wasRedirected();

    /** Closes it once it has the replies that it is owed. No later command runs. */
    void closeAfterReplies(CloseReason why);

    /** The same, with a last error that names the cause. */
    void refuseAndClose(CloseReason why, String cause);

    /** The current command may have run, but its reply will never come. As on Redis, the client learns that by a close. */
    void lose();

    /** What {@link Features#listenerChanges} was when it was last read from, or once the other loops had caught up with that read. */
    long listenerChangesAtRead();

    /** Whether it is owed no reply. */
    boolean isIdle();

    /** Whether nothing that is written now will reach it. */
    boolean isGone();

    /** Whether nothing more may be sent to Redis for it. Any thread may ask. */
    boolean isCutOff();

    /** Suspends it until the returned callback has been called, from any thread, and its result handled on its loop. */
    default <T> Consumer<T> await(Consumer<T> handler) {
        Suspension suspension = suspend();
        return result -> suspension.resume(() -> handler.accept(result));
    }

    default Runnable await(Runnable handler) {
        Suspension suspension = suspend();
        return () -> suspension.resume(handler);
    }

    /** Answers with an error that, as on Redis, dooms an open transaction. */
    default void reject(Command command, byte[] error) {
        parts().rejected(command);
        reply(command.is("exec") ? Refusals.ofExec(Reply.of(error).text()) : error);
    }

    /**
     * Fails a command that later ones rely on. If Redis could not be asked, the client is closed, or what it has pipelined
     * would run outside its transaction, in the wrong database or as the wrong user.
     */
    default void failSetUp(Reply error) {
        reply(error.bytes());
        if (!error.isAnswered()) {
            closeAfterReplies(CloseReason.UPSTREAM_LOST);
        }
    }

    /** Has its right to run that command, in its present database, checked. The callback may run on any loop. */
    default void checkRight(Command command, Request request, Consumer<Optional<Reply>> refusal) {
        deployment().rights().check(state().verified(), state().db, command, request, refusal);
    }
}
