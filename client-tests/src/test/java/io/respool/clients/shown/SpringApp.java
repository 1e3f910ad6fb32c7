package io.respool.clients.shown;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.listener.ChannelTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;

final class SpringApp extends JavaApp {
    private final LettuceConnectionFactory factory;
    private final StringRedisTemplate template;
    private final RedisMessageListenerContainer listeners = new RedisMessageListenerContainer();

    SpringApp(Target target) {
        super("spring", target);
        factory = target.isCluster()
                ? new LettuceConnectionFactory(new RedisClusterConfiguration(List.of(target.address())))
                : new LettuceConnectionFactory(
                        new RedisSentinelConfiguration(Target.PRIMARY, Set.of(target.address())));
        factory.start();
        template = new StringRedisTemplate(factory);
        listeners.setConnectionFactory(factory);
        listeners.addMessageListener(
                (message, pattern) -> messages.add(new String(message.getBody(), UTF_8)), new ChannelTopic(channel));
        listeners.afterPropertiesSet();
        listeners.start();
    }

    @Override
    long increment(String key) {
        return template.opsForValue().increment(key);
    }

    @Override
    long get(String key) {
        return Long.parseLong(template.opsForValue().get(key));
    }

    @Override
    void push(String queue, String job) {
        template.opsForList().rightPush(queue, job);
    }

    @Override
    String take(String queue) {
        return template.opsForList().leftPop(queue, Duration.ofSeconds(30));
    }

    @Override
    void publish(String message) {
        template.convertAndSend(channel, message);
    }

    @Override
    public void close() {
        listeners.stop();
        factory.destroy();
    }
}
