package io.respool.transaction;

import io.respool.command.Capability;
import io.respool.connection.Upstreams;
import io.respool.link.Credentials;
import io.respool.net.Loop;
import io.respool.node.Control;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * Asks Redis whether a user may still run MULTI. Were that right gone, the commands of a client that has been told
 * QUEUED would run one by one. The questions of one turn share an answer. Any thread may call it.
 */
final class MultiRight {
    private static final List<byte[]> EMPTY_TRANSACTION = List.of(Commit.MULTI, Commit.EXEC);

    private static final Request ACL = Request.of("ACL", "WHOAMI");

    private record Question(Node node, Credentials user) {}

    private final Upstreams upstreams;
    private final Map<Question, List<Consumer<Optional<Reply>>>> unsent = new HashMap<>();

    MultiRight(Upstreams upstreams) {
        this.upstreams = upstreams;
    }

    /** Whether there is a right to lose, and a connection to ask on. */
    boolean canCheck(Node node) {
        return node.control().isUp() && upstreams.server().commands().exists(ACL);
    }

    /** Gives Redis's refusal, if there is one, on the home loop. */
    void check(Node node, Credentials user, Consumer<Optional<Reply>> callback) {
        Loop home = upstreams.homeLoop();
        home.execute(() -> {
            if (unsent.isEmpty()) {
                home.atEndOfTurn(this::send);
            }
            unsent.computeIfAbsent(new Question(node, user), unused -> new ArrayList<>())
                    .add(callback);
        });
    }

    private void send() {
        new HashMap<>(unsent)
                .forEach((question, callbacks) -> ask(
                        question.node.control(),
                        question.user,
                        refusal -> callbacks.forEach(callback -> callback.accept(refusal))));
        unsent.clear();
    }

    private void ask(Control control, Credentials user, Consumer<Optional<Reply>> callback) {
        if (control.capabilities().has(Capability.ACL_DRYRUN)) {
            control.send(
                    Resp.command("ACL", "DRYRUN", user.user(), "MULTI"),
                    reply -> callback.accept(
                            reply.isError() || reply.type() == '+'
                                    ? Optional.empty()
                                    : Optional.of(upstreams.server().permissionError(reply.text()))));
        } else {
            // As guarded commands they are counted, since an EXEC ends any WATCH that the connection has.
            control.sendAs(
                    user,
                    List.of(),
                    EMPTY_TRANSACTION,
                    replies -> callback.accept(Optional.of(replies.get(0)).filter(reply -> reply.isError("NOPERM"))));
        }
    }
}
