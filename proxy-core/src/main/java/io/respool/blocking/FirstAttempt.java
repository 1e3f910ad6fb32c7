package io.respool.blocking;

import io.respool.command.BlockingRead;
import io.respool.net.Countdown;
import io.respool.resp.Reply;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * Tries to serve a waiter before it is parked. It runs on the waiter's loop, and needs no lock, since the waiter is in no
 * queue yet.
 *
 * @param done gets the client's reply, which may be an error, or nothing if the waiter has to wait
 */
record FirstAttempt(Waiter waiter, Attempts attempts, int version, Consumer<Optional<Reply>> done) {
    void start(List<String> keys) {
        if (waiter.command instanceof BlockingRead read) {
            fixStart(read, keys);
        } else {
            tryKeys(keys);
        }
    }

    private void fixStart(BlockingRead read, List<String> keys) {
        List<byte[]> queries = read.lastEntryQueries();
        if (queries.isEmpty()) {
            tryKeys(keys);
            return;
        }
        List<Reply> lastEntries = new ArrayList<>(Collections.nCopies(queries.size(), Reply.LOST));
        Countdown answers = new Countdown(() -> {
            Optional<Reply> failure =
                    lastEntries.stream().filter(Reply::isError).findFirst();
            if (failure.isPresent()) {
                done.accept(failure);
            } else {
                waiter.command = read.startingAfter(lastEntries);
                tryKeys(read.keys());
            }
        });
        for (int i = 0; i < queries.size(); i++) {
            int index = i;
            Runnable answered = answers.add();
            attempts.send(waiter, read.keys().get(0), queries.get(i), null, reply -> {
                lastEntries.set(index, reply);
                answered.run();
            });
        }
        answers.start();
    }

    private void tryKeys(List<String> keys) {
        if (keys.isEmpty()) {
            done.accept(Optional.empty());
            return;
        }
        List<String> tried = waiter.command.triesSeveralKeys(version) ? keys : keys.subList(0, 1);
        attempts.send(waiter, tried.get(0), waiter.command.twin(tried), null, reply -> {
            byte[] shaped = reply.isError() ? null : waiter.command.shape(tried, reply);
            if (reply.isError()) {
                done.accept(Optional.of(reply));
            } else if (shaped != null) {
                done.accept(Optional.of(Reply.of(shaped)));
            } else {
                tryKeys(keys.subList(tried.size(), keys.size()));
            }
        });
    }
}
