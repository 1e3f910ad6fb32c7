package io.respool.blocking;

import io.respool.command.BlockingRead;
import io.respool.net.Countdown;
import io.respool.net.Slicer;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/** Puts a new waiter into its queues, and serves it at once if Redis can. Confined to the waiter's loop. */
final class FirstAttempt {
    private final Attempts attempts;
    private final WaiterSender sender;
    private final Waiter waiter;
    private final List<String> untried = new ArrayList<>();

    FirstAttempt(Attempts attempts, WaiterSender sender) {
        this.attempts = attempts;
        this.sender = sender;
        waiter = sender.waiter();
    }

    void start() {
        if (waiter.command instanceof BlockingRead read
                && !read.keysFromTheEnd().isEmpty()) {
            findLastIds(read);
        } else {
            join();
        }
    }

    private void findLastIds(BlockingRead read) {
        Map<String, String> lastIds = new HashMap<>();
        List<Reply> errors = new ArrayList<>();
        Countdown answers = new Countdown(() -> {
            if (errors.isEmpty()) {
                waiter.command = read.startingAfter(lastIds);
                join();
            } else {
                waiter.fail(errors.get(0));
            }
        });
        Consumer<String> ask = key -> sender.take(
                "XREVRANGE", key, Resp.command("XREVRANGE", key, "+", "-", "COUNT", "1"), null, answers.then(reply -> {
                    if (reply.isError()) {
                        errors.add(reply);
                    }
                    reply.elements()
                            .forEach(entry ->
                                    lastIds.put(key, entry.elements().get(0).text()));
                }));
        waiter.loop.slicer.each(read.keysFromTheEnd(), ask, answers::start);
    }

    private void join() {
        Set<String> joined = new HashSet<>();
        Consumer<String> join = key -> {
            if ((waiter.command.keys().size() > 1 && !joined.add(key))
                    || !attempts.join(waiter, key).isKnownEmpty()) {
                untried.add(key);
            }
        };
        waiter.loop.slicer.each(waiter.command.keys(), join, () -> tryFrom(0));
    }

    /** Where the keys end that one twin can try together, out of that many. */
    static int endOfSlice(WaiterSender sender, int start, int keys) {
        int most = !sender.waiter().command.pops()
                ? keys
                : sender.router().upstreams().server().release().popsFromSeveralKeys() ? Slicer.SIZE : 1;
        return Math.min(start + most, keys);
    }

    private void tryFrom(int start) {
        if (start == untried.size()) {
            waiter.rest();
            return;
        }
        int end = endOfSlice(sender, start, untried.size());
        new Attempt(sender, untried.subList(start, end), attempt -> {
                    if (attempt.error != null) {
                        waiter.fail(attempt.error);
                    } else if (attempt.taken != null) {
                        attempts.serve(waiter, attempt.taken, attempt.expiryNanos);
                    } else {
                        tryFrom(end);
                    }
                })
                .send();
    }
}
