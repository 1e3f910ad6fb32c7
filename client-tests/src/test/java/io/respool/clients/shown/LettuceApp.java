package io.respool.clients.shown;

import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.api.sync.RedisClusterCommands;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.masterreplica.MasterReplica;
import io.lettuce.core.pubsub.RedisPubSubAdapter;
import io.lettuce.core.pubsub.StatefulRedisPubSubConnection;

final class LettuceApp extends JavaApp {
    private final AbstractRedisClient client;
    private final RedisClusterCommands<String, String> commands;

    LettuceApp(Target target) {
        super("lettuce", target);
        StatefulRedisPubSubConnection<String, String> subscriber;
        if (target.isCluster()) {
            RedisClusterClient cluster = RedisClusterClient.create("redis://" + target.address());
            client = cluster;
            commands = cluster.connect().sync();
            subscriber = cluster.connectPubSub();
        } else {
            RedisURI uri = RedisURI.Builder.sentinel(Target.HOST, target.port(), Target.PRIMARY)
                    .build();
            RedisClient plain = RedisClient.create(uri);
            client = plain;
            commands = MasterReplica.connect(plain, StringCodec.UTF8, uri).sync();
            subscriber = plain.connectPubSub();
        }
        subscriber.addListener(new RedisPubSubAdapter<>() {
            @Override
            public void message(String from, String message) {
                messages.add(message);
            }
        });
        subscriber.sync().subscribe(channel);
    }

    @Override
    long increment(String key) {
        return commands.incr(key);
    }

    @Override
    long get(String key) {
        return Long.parseLong(commands.get(key));
    }

    @Override
    void push(String queue, String job) {
        commands.rpush(queue, job);
    }

    @Override
    String take(String queue) {
        return commands.blpop(0, queue).getValue();
    }

    @Override
    void publish(String message) {
        commands.publish(channel, message);
    }

    @Override
    public void close() {
        client.shutdown();
    }
}
