package io.respool.system.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;

/** A client in each state, none with a command in flight, to see what an outage does to them. */
public final class Bystanders {
    private final Front front;
    private final String tag;
    private final RespClient idle;
    private final RespClient consumer;
    private final RespClient watcher;
    private final RespClient cacher;
    private final RespClient subscriber;

    /** All their keys share the slot of that key. */
    public Bystanders(Front front, String key, String... login) {
        this.front = front;
        tag = "{" + key + "}";
        idle = front.connect(login);
        consumer = front.connect(login).send("BLPOP", tag + "queue", 0);
        watcher = front.connect(login);
        cacher = front.connect(login);
        subscriber = front.connect(login);
        idle.ok("CLIENT", "SETNAME", "idle");
        watcher.ok("WATCH", tag + "watched");
        cacher.ok("HELLO", 3);
        cacher.ok("CLIENT", "TRACKING", "ON");
        cacher.ok("GET", tag + "cached");
        subscriber.ok("SUBSCRIBE", tag + "channel");
        front.awaitBlocked(1);
        Rig.eventually(() -> assertThat(front.snapshot().upstream().inFlight()).isZero());
    }

    /** Checks that the cache is flushed, the watch aborts, the consumer gets the next job and the idle one works on. */
    public void assertCarriedOver() {
        Reply flush = cacher.read();
        assertThat(flush.get(0).text()).isEqualTo("invalidate");
        assertThat(flush.get(1).isNull() || flush.get(1).texts().contains(tag + "cached"))
                .as("%s", flush)
                .isTrue();
        Rig.eventually(() -> assertThat(front.proxy().isReady()).isTrue());

        assertThat(idle.ok("RPUSH", tag + "queue", "job").integer()).isEqualTo(1);
        assertThat(idle.ok("CLIENT", "GETNAME").text()).isEqualTo("idle");
        assertThat(consumer.read().texts()).containsExactly(tag + "queue", "job");
        assertThat(watcher.pipeline("MULTI", "INCR " + tag + "watched", "EXEC")
                        .get(2)
                        .raw())
                .isEqualTo("*-1\r\n");
    }

    /** Checks that the subscriber is told of the gap. */
    public void assertSubscriberClosed() {
        subscriber.expectClosed();
    }
}
