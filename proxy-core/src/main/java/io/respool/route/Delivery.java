package io.respool.route;

import io.respool.lane.Lane;
import io.respool.lane.Traffic;
import io.respool.link.Call;
import io.respool.link.Session;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** One command of the proxy's making on its way to whichever node serves its slot: a {@link Call} for each try. Confined to its loop. */
public final class Delivery implements Redirects.Listener {
    private final Router router;
    private final Loop loop;
    private final Session session;
    private final int slot;
    private final byte[] command;
    private final int traits;
    private final long arrivalNanos;
    private UnaryOperator<Call> options = UnaryOperator.identity();
    private Consumer<Reply> callback = reply -> {};
    private @Nullable Lane lane;
    private @Nullable Call call;
    private @Nullable Redirects redirects;

    /** @param traits as for {@link Lane#add} */
    public Delivery(Router router, Loop loop, Session session, int slot, byte[] command, int traits) {
        this.router = router;
        this.loop = loop;
        this.session = session;
        this.slot = slot;
        this.command = command;
        this.traits = traits;
        arrivalNanos = loop.nanos();
    }

    /**
     * Sends it.
     *
     * @param first where the first try goes; null for any lane to the slot's node
     * @param ofEachCall sets the options of each try
     */
    public void send(@Nullable Lane first, UnaryOperator<Call> ofEachCall, Consumer<Reply> answer) {
        options = ofEachCall;
        callback = answer;
        add(first != null ? first : laneTo(router.topology().owner(slot)), false);
    }

    /** Has its lane drop it, if it is still unsent and is cut off by now. Any thread may call this. */
    public void purge() {
        loop.execute(() -> Objects.requireNonNull(lane).purgeSoon());
    }

    private Lane laneTo(Node node) {
        return node.data(loop).lane(session, Traffic.ORDINARY);
    }

    private void add(Lane next, boolean asking) {
        byte[] request = asking ? Resp.concat(List.of(Redirects.ASKING, command)) : command;
        lane = next;
        call = options.apply(new Call(request, asking ? 2 : 1, arrivalNanos, this::resolve));
        next.add(call, traits);
    }

    private void resolve(List<Reply> all) {
        Reply reply = all.get(all.size() - 1);
        if (!reply.isError()) {
            callback.accept(reply);
            return;
        }
        redirects = redirects == null ? new Redirects(router, loop, session, slot, traits, arrivalNanos) : redirects;
        redirects.resolve(List.of(reply), command, Node.of(Objects.requireNonNull(call)), this);
    }

    @Override
    public void answered(List<Reply> replies) {
        callback.accept(replies.get(0));
    }

    @Override
    public void inTurn(Runnable next) {
        next.run();
    }

    @Override
    public void resend(Node node, boolean asking) {
        add(laneTo(node), asking);
    }
}
