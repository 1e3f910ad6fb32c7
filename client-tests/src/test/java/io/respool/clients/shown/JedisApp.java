package io.respool.clients.shown;

import java.util.Set;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisPubSub;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.RedisSentinelClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.exceptions.JedisException;

final class JedisApp extends JavaApp {
    private final UnifiedJedis jedis;
    private volatile boolean closed;

    private volatile JedisPubSub listener = new JedisPubSub() {};

    JedisApp(Target target) {
        super("jedis", target);
        Set<HostAndPort> seeds = Set.of(new HostAndPort(Target.HOST, target.port()));
        jedis = target.isCluster()
                ? RedisClusterClient.create(seeds)
                : RedisSentinelClient.builder()
                        .masterName(Target.PRIMARY)
                        .sentinels(seeds)
                        .build();
        Thread subscriber = new Thread(this::listen, "jedis-subscriber");
        subscriber.setDaemon(true);
        subscriber.start();
    }

    /** Jedis leaves it to the application to subscribe again. */
    private void listen() {
        while (!closed) {
            try {
                JedisPubSub next = new JedisPubSub() {
                    @Override
                    public void onMessage(String from, String message) {
                        messages.add(message);
                    }
                };
                listener = next;
                jedis.subscribe(next, channel);
            } catch (JedisException e) {
                messages.clear();
            }
        }
    }

    @Override
    long increment(String key) {
        return jedis.incr(key);
    }

    @Override
    long get(String key) {
        return Long.parseLong(jedis.get(key));
    }

    @Override
    void push(String queue, String job) {
        jedis.rpush(queue, job);
    }

    @Override
    String take(String queue) {
        return jedis.blpop(0, queue).get(1);
    }

    @Override
    void publish(String message) {
        jedis.publish(channel, message);
    }

    @Override
    public void close() {
        closed = true;
        // Closing the pool leaves a connection that is in use open.
        if (listener.isSubscribed()) {
            listener.unsubscribe();
        }
        jedis.close();
    }
}
