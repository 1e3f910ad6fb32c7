package io.respool.transaction;

import io.respool.lane.Lease;
import io.respool.link.Call;
import io.respool.link.Credentials;
import io.respool.link.Session;
import io.respool.resp.Reply;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** What watches and commits do with a lease. */
record LeasedLink(Lease lease) implements Commit.Wire<Exec> {
    private static final int SHARED_LINES_BYTES = 1 << 20;

    @Override
    public Session session() {
        return lease.session();
    }

    @Override
    public void prepare(List<byte[]> commands, Consumer<List<Reply>> callback) {
        lease.writeNow(commands, callback);
    }

    @Override
    public void setExclusive(boolean exclusive) {
        if (exclusive) {
            lease.suspend();
        } else {
            lease.resume();
        }
    }

    @Override
    public void runAndRelease(Exec member, boolean switched, Consumer<List<Reply>> callback) {
        sendAndRelease(new Call(member.commands(), callback).chargedTo(member.account()), List.of(member), switched);
    }

    @Override
    public void shareAndRelease(
            List<byte[]> commands,
            List<Exec> members,
            boolean switched,
            BiConsumer<Exec, List<Reply>> results,
            Consumer<List<Reply>> callback) {
        List<Call> parts = members.stream()
                .map(member -> new Call(member.body(), own -> results.accept(member, own)).chargedTo(member.account()))
                .toList();
        // What is left is a line for each command, which must not be lost with one client. It is more only if MULTI was
        // refused.
        Call call = new Call(commands, callback)
                .splitAmong(parts)
                .chargedTo(bytes -> members.get(0).account().charge(bytes) || bytes < SHARED_LINES_BYTES);
        sendAndRelease(call, members, switched);
    }

    private void sendAndRelease(Call call, List<Exec> members, boolean switched) {
        call.unless(() -> members.stream().anyMatch(Exec::isCutOff))
                .abandonedIf(() -> members.stream().anyMatch(Exec::hasLeft))
                .from(members.get(0));
        lease.send(call, members.stream().mapToInt(Exec::traits).reduce(0, (some, more) -> some | more));
        lease.release(switched);
    }

    @Override
    public void unwatch(boolean switched) {
        lease.unwatchAndRelease(switched);
    }

    /** Ends the WATCH with an empty transaction, which commits only if no key has changed. For a user who lacks MULTI, the proxy's own tries. */
    void checkAndRelease(Credentials own, Consumer<Boolean> unchanged) {
        lease.writeNow(List.of(Commit.MULTI, Commit.EXEC), replies -> {
            if (replies.get(1).isError("ERR EXEC without MULTI")) {
                lease.suspend();
                lease.writeNow(List.of(own.auth(), Commit.MULTI, Commit.EXEC), again -> {
                    lease.unwatchAndRelease(true);
                    unchanged.accept(again.get(2).isAggregate());
                });
            } else {
                lease.release(false);
                unchanged.accept(replies.get(1).isAggregate());
            }
        });
    }
}
