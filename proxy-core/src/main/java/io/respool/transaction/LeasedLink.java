package io.respool.transaction;

import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.upstream.Call;
import io.respool.upstream.Credentials;
import io.respool.upstream.Lease;
import io.respool.upstream.Session;
import java.util.List;
import java.util.function.Consumer;

/** What watches and commits do with a lease. */
record LeasedLink(Lease lease) implements Commit.Wire<Exec> {
    private static final byte[] UNWATCH = Resp.command("UNWATCH");

    @Override
    public Session session() {
        return lease.session();
    }

    @Override
    public void prepare(List<byte[]> commands, Consumer<List<Reply>> callback) {
        lease.prepare(commands, callback);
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
    public void runAndRelease(
            List<byte[]> commands, List<Exec> members, boolean switched, Consumer<List<Reply>> callback) {
        Call call = new Call(commands, callback)
                .unless(() -> members.stream().anyMatch(Exec::isCutOff))
                .abandonedIf(() -> members.stream().anyMatch(Exec::hasLeft))
                .from(members.get(0));
        // The replies to a shared transaction are short, and must not be lost with one of its clients.
        if (members.size() == 1) {
            call.chargedTo(members.get(0).account());
        }
        lease.send(call, members.stream().mapToInt(Exec::traits).reduce(0, (some, more) -> some | more));
        lease.release(switched);
    }

    /** An empty transaction clears the WATCH for a user who may not run UNWATCH. */
    @Override
    public void unwatch(boolean switched) {
        boolean mayUnwatch = !switched && lease.session().credentials().isUnrestricted();
        lease.prepare(mayUnwatch ? List.of(UNWATCH) : List.of(Commit.MULTI, Commit.EXEC, UNWATCH), replies -> {});
        lease.release(switched);
    }

    /** Ends the WATCH with an empty transaction, which commits only if no key has changed. For a user who lacks MULTI, the proxy's own tries. */
    void checkAndRelease(Credentials own, Consumer<Boolean> unchanged) {
        lease.prepare(List.of(Commit.MULTI, Commit.EXEC), replies -> {
            if (replies.get(1).isError("ERR EXEC without MULTI")) {
                lease.prepare(
                        List.of(own.auth(), Commit.MULTI, Commit.EXEC),
                        again -> unchanged.accept(again.get(2).isAggregate()));
                lease.release(true);
            } else {
                lease.release(false);
                unchanged.accept(replies.get(1).isAggregate());
            }
        });
    }
}
