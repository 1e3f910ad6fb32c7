package io.respool.transaction;

import io.respool.command.Server;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.upstream.Credentials;
import io.respool.upstream.Node;
import io.respool.upstream.Upstreams;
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

    private record Question(Node node, Credentials user) {}

    private final Upstreams upstreams;
    private final Map<Question, List<Consumer<Optional<Reply>>>> unsent = new HashMap<>();

    MultiRight(Upstreams upstreams) {
        this.upstreams = upstreams;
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
        Map.copyOf(unsent).forEach((question, callbacks) -> {
            Consumer<List<Reply>> answer =
                    replies -> callbacks.forEach(callback -> callback.accept(Optional.of(replies.get(0))
                            .filter(reply -> reply.isError("NOPERM") && !reply.isError(Server.DATABASE_DENIED))));
            if (question.user.sameAs(upstreams.ownCredentials())) {
                question.node.control().send(EMPTY_TRANSACTION, answer);
            } else {
                question.node.control().sendAs(question.user, EMPTY_TRANSACTION, List.of(), answer);
            }
        });
        unsent.clear();
    }
}
