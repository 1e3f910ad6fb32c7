package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.TestedProxy;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.faults.Pause;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Proxies whose budgets add up to far more than maxclients share one Redis, with nothing but Redis between them. */
class FleetTest {
    private final List<Member> members = new CopyOnWriteArrayList<>();
    private final AtomicLong mostClients = new AtomicLong();

    /** A proxy with one loop and the default budget, and the clients that keep it busy. */
    private static final class Member implements AutoCloseable {
        final TestedProxy proxy;
        final List<RespClient> clients = new CopyOnWriteArrayList<>();
        final List<Crowd> crowds = new ArrayList<>();

        Member(RedisServer redis) {
            proxy = TestedProxy.start(Rig.settings(redis.url(), "workers=1", "budget=8"));
        }

        RespClient connect() {
            RespClient client = RespClient.connect(proxy.addresses().get(0).port());
            clients.add(client);
            return client;
        }

        void awaitRounds(int rounds) {
            crowds.forEach(crowd -> crowd.awaitRounds(rounds));
        }

        @Override
        public void close() {
            try (proxy) {
                crowds.forEach(Crowd::close);
                clients.forEach(RespClient::close);
            }
        }
    }

    @AfterEach
    void stopAll() {
        members.forEach(member -> member.proxy.closeAmidWork());
    }

    /** Connects anew again and again, and fails if Redis has no room. */
    private Crowd administrator(RedisServer redis) {
        return Crowd.repeat(1, unused -> () -> {
            try (RespClient admin = redis.connect()) {
                mostClients.accumulateAndGet(
                        Long.parseLong(admin.info("clients").get("connected_clients")), Math::max);
            }
            Pause.millis(20);
        });
    }

    private static Runnable feature(int kind, RespClient client, String name) {
        if (kind == 0) {
            client.ok("HELLO", 3);
            client.ok("SUBSCRIBE", name);
        } else if (kind == 1) {
            client.ok("HELLO", 3);
            client.ok("CLIENT", "TRACKING", "on");
        } else if (kind == 5) {
            client.ok("SELECT", 1);
        }
        return () -> {
            switch (kind) {
                case 0 -> assertThat(client.send("PUBLISH", name, "m").read(2)).noneMatch(reply -> reply.isError());
                case 1 -> client.ok("GET", name + "cached");
                case 2 -> {
                    client.ok("WATCH", name);
                    assertThat(client.pipeline("MULTI", "INCR " + name, "EXEC")).noneMatch(reply -> reply.isError());
                }
                case 3 -> client.ok("BLPOP", "jobs", "0.05");
                case 4 -> client.ok("EVAL", "return redis.call('RPUSH', KEYS[1], 1)", 1, "jobs");
                default -> {
                    client.ok("INCR", name);
                    client.ok("WAIT", 0, 10);
                }
            }
            Pause.millis(10);
        };
    }

    @Test
    void eightBusyWithEveryFeatureShareThirtyPlacesWithAnAdministrator() {
        try (RedisServer redis = RedisServer.start("--maxclients", "30");
                Crowd administrator = administrator(redis)) {
            for (int i = 0; i < 8; i++) {
                members.add(new Member(redis));
            }
            for (Member member : members) {
                String name = "proxy" + members.indexOf(member);
                member.crowds.add(Crowd.repeat(6, kind -> feature(kind, member.connect(), name)));
            }

            eventually(() -> assertThat(mostClients.get()).isGreaterThanOrEqualTo(27));
            members.forEach(member -> member.awaitRounds(8));
            administrator.awaitRounds(50);

            assertThat(members).allMatch(member -> member.proxy.isReady());
            members.forEach(Member::close);
            assertThat(redis.stat("rejected_connections")).isZero();
        }
    }

    private void start(RedisServer redis, int count) {
        List<Member> started = new CopyOnWriteArrayList<>();
        Crowd.run(count, index -> {
            Member member = new Member(redis);
            members.add(member);
            started.add(member);
            assertThat(member.proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            member.crowds.add(ElasticPoolTest.inDatabases(2, 20, member::connect));
        });
        started.forEach(member -> member.awaitRounds(2));
    }

    private void stop(int count) {
        List<Member> oldest = List.copyOf(members.subList(0, count));
        members.removeAll(oldest);
        Crowd.run(count, index -> oldest.get(index).close());
    }

    /** Each wants three connections and needs two. There is room for 110, of which 11 stay free. */
    @Test
    void fortyStartAtOnceRollAndScaleDownAndUp() {
        try (RedisServer redis = RedisServer.start("--maxclients", "110");
                Crowd administrator = administrator(redis)) {
            start(redis, 40);
            eventually(() -> assertThat(mostClients.get()).isGreaterThanOrEqualTo(95));

            for (int rolled = 0; rolled < 40; rolled += 4) {
                start(redis, 4);
                stop(4);
            }
            stop(30);
            eventually(() -> assertThat(members)
                    .allMatch(member -> member.proxy.snapshot().upstream().connections() == 3));
            for (int added = 0; added < 30; added += 5) {
                eventually(() -> assertThat(redis.stat("connected_clients")).isLessThanOrEqualTo(100));
                start(redis, 5);
            }

            administrator.awaitRounds(10);
            stop(40);
            assertThat(redis.stat("rejected_connections")).isZero();
        }
    }
}
