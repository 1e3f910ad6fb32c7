package io.respool.route;

import io.respool.command.Command;
import io.respool.lane.Traffic;
import io.respool.link.Call;
import io.respool.link.Session;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Decides, for one command or one transaction, whether and where it is sent again. That happens only when it is certain
 * that it did not run, and only to nodes that the cluster itself lists. Confined to its loop.
 *
 * <p>A script can return a redirect of its own making. So when a script's answer reads as one, the same node is sent an
 * empty script with the same keys, and only the answer to that is believed. If that node is no longer a primary, the
 * cluster's layout answers for it.
 *
 * <p>TRYAGAIN, for keys that a moving slot has split, may end before the node can repeat it. The slot's old node then
 * gives another redirect, which counts as the same. Its new node would give none, so it gets the empty script first.
 */
public final class Redirects {
    public static final byte[] ASKING = Resp.command("ASKING");

    /** A few hops are normal while a slot moves. Past these, the nodes are given time to agree. */
    private static final int QUICK_HOPS = 3;

    /** The sender of the commands. */
    public interface Listener {
        /** Takes the final replies. */
        void answered(List<Reply> replies);

        /** Runs the task once the sender's earlier commands have been answered, and holds its later ones meanwhile. */
        void inTurn(Runnable next);

        /** Sends the commands there, behind an {@link #ASKING} if so told. */
        void resend(Node node, boolean asking);
    }

    private final Router router;
    private final Loop loop;
    private final Session session;
    private final int slot;
    private final int traits;
    private final long arrivalNanos;
    private boolean asking;
    private int hops;

    /** The empty script that stands for a script of several keys, once that has been redirected. */
    private byte @Nullable [] splittable;

    public Redirects(Router router, Loop loop, Session session, int slot, int traits, long arrivalNanos) {
        this.router = router;
        this.loop = loop;
        this.session = session;
        this.slot = slot;
        this.traits = traits;
        this.arrivalNanos = arrivalNanos;
    }

    /**
     * Takes the outcome of one attempt.
     *
     * @param replies one for each command, without that to ASKING
     * @param from the node that answered; null if the commands were not sent
     */
    public void resolve(List<Reply> replies, byte[] request, @Nullable Node from, Listener listener) {
        assert loop.isCurrent();
        Redirect redirect = find(replies);
        if (redirect == null) {
            listener.answered(replies);
        } else if (from != null
                && (traits & Command.SCRIPT) != 0
                && !nameOf(lastCommand(request)).equals("exec")) {
            List<Reply> arguments = lastCommand(request);
            byte[] emptied = emptied(arguments);
            splittable = keyCount(arguments) > 1 ? emptied : null;
            listener.inTurn(() -> verify(redirect, replies, emptied, from, listener));
        } else {
            follow(redirect, replies.size(), listener);
        }
    }

    /** In a transaction, a script's own error stands inside the reply to EXEC, so these replies are all Redis's. */
    private @Nullable Redirect find(List<Reply> replies) {
        if (slot == Slots.WHOLE_NODE || !replies.get(replies.size() - 1).isError()) {
            return null;
        }
        for (Reply reply : replies) {
            Redirect redirect = Redirect.of(reply);
            if (redirect != null && (redirect.kind() == Redirect.Kind.NODE_LEFT || isPossible(redirect))) {
                return redirect;
            }
        }
        return null;
    }

    /** A command in which the proxy found no key may still have one, but a script declares all of its own. */
    private boolean isPossible(Redirect redirect) {
        return router.redirects()
                && (slot < 0 ? (traits & Command.SCRIPT) == 0 : redirect.slot() < 0 || redirect.slot() == slot);
    }

    private void verify(Redirect claimed, List<Reply> replies, byte[] emptied, Node from, Listener listener) {
        ask(from, emptied, answer -> {
            Node named = router.topology().endpoint(claimed.endpoint());
            boolean replaced = from.isRetired()
                    && claimed.kind() == Redirect.Kind.MOVED
                    && named == router.topology().owner(slot);
            Redirect confirmed = answer.isAnswered() ? find(List.of(answer)) : replaced ? claimed : null;
            boolean split = splittable != null && claimed.kind() == Redirect.Kind.TRYAGAIN;
            // Another redirect than the claimed one may have become due since the script ran.
            if (confirmed != null && (split || confirmed.endpoint().equals(claimed.endpoint()))) {
                follow(confirmed, replies.size(), listener);
            } else {
                // Whether the script ran is not known without an answer, or if the slot may have come to this node
                // meanwhile.
                boolean overtaken = named != null && named != from && router.wasUnsettledSince(arrivalNanos);
                listener.answered(
                        answer.isAnswered() && !answer.isPassingError() && !overtaken
                                ? replies
                                : Collections.nCopies(replies.size(), Reply.LOST));
            }
        });
    }

    private void ask(Node node, byte[] emptied, Consumer<Reply> callback) {
        List<byte[]> question = asking ? List.of(ASKING, emptied) : List.of(emptied);
        Call call = new Call(question, answers -> callback.accept(answers.get(answers.size() - 1)));
        node.data(loop).lane(session, Traffic.ORDINARY).add(call.from(this), 0);
    }

    /** The arguments of the last command. */
    private static List<Reply> lastCommand(byte[] request) {
        List<Reply> commands = Reply.split(request, 0, request.length);
        return commands.get(commands.size() - 1).elements();
    }

    private static String nameOf(List<Reply> arguments) {
        return arguments.get(0).text().toLowerCase(Locale.ROOT);
    }

    private static long keyCount(List<Reply> arguments) {
        return arguments.size() > 2 ? Math.max(0, arguments.get(2).integer()) : 0;
    }

    /** The same call with the same keys, which needs the same rights, of a script that does nothing or does not exist. */
    private static byte[] emptied(List<Reply> arguments) {
        String name = nameOf(arguments);
        List<String> emptied = new ArrayList<>(List.of(name, name.matches("eval(_ro)?") ? "return 0" : "0".repeat(40)));
        arguments.stream().skip(2).limit(1 + keyCount(arguments)).forEach(argument -> emptied.add(argument.text()));
        return Resp.command(emptied);
    }

    private void follow(Redirect redirect, int commands, Listener listener) {
        if (hops >= QUICK_HOPS && !router.mayWait(arrivalNanos)) {
            listener.answered(Collections.nCopies(commands, Redirect.untaken(slot)));
            return;
        }
        loop.counters.redirects++;
        router.noteMove();
        Node target = router.topology().endpoint(redirect.endpoint());
        boolean ask = redirect.kind() == Redirect.Kind.ASK && target != null;
        if (!ask) {
            router.requestRefresh();
        }
        if (target != null && !ask && slot >= 0) {
            router.moved(slot, target);
        }
        boolean atOnce = ++hops <= QUICK_HOPS && (target != null || redirect.kind() == Redirect.Kind.NODE_LEFT);
        Runnable resend = () -> {
            asking = ask;
            sendAgain(target == null ? router.topology().owner(slot) : target, commands, listener);
        };
        listener.inTurn(atOnce ? resend : () -> loop.after(Router.RETRY_NANOS, resend));
    }

    private void sendAgain(Node node, int commands, Listener listener) {
        if (!asking || splittable == null) {
            listener.resend(node, asking);
            return;
        }
        ask(node, splittable, answer -> {
            Redirect redirect = find(List.of(answer));
            if (redirect == null) {
                listener.resend(node, true);
            } else {
                follow(redirect, commands, listener);
            }
        });
    }
}
