package io.respool.clients;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisKeyExpiredEvent;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.listener.ChannelTopic;
import org.springframework.data.redis.listener.KeyExpirationEventMessageListener;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;

class SpringDataRedisTest extends LibraryTest {
    private static final RedisScript<Long> RELEASE = RedisScript.of(
            "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) else return 0 end",
            Long.class);

    private final RedisMessageListenerContainer listeners = new RedisMessageListenerContainer();
    private LettuceConnectionFactory factory;
    private StringRedisTemplate template;

    @BeforeEach
    void connect() {
        factory = new LettuceConnectionFactory(HOST, port);
        factory.afterPropertiesSet();
        template = new StringRedisTemplate(factory);
        listeners.setConnectionFactory(factory);
        listeners.afterPropertiesSet();
        listeners.start();
    }

    @AfterEach
    void disconnect() throws Exception {
        listeners.destroy();
        factory.destroy();
    }

    @Test
    void lockTakenWithSetNxIsReleasedByItsOwnersScript() throws Exception {
        template.opsForValue().set("total", "0");
        inParallel(8, thread -> {
            for (int i = 0; i < 20; i++) {
                String token = UUID.randomUUID().toString();
                while (!template.opsForValue().setIfAbsent("lock", token, Duration.ofSeconds(60))) {
                    Thread.sleep(1);
                }
                int total = Integer.parseInt(template.opsForValue().get("total"));
                template.opsForValue().set("total", "" + (total + 1));
                assertThat(template.execute(RELEASE, List.of("lock"), "another's token"))
                        .isZero();
                assertThat(template.execute(RELEASE, List.of("lock"), token)).isEqualTo(1);
            }
        });
        assertThat(template.opsForValue().get("total")).isEqualTo("160");
    }

    /** Spring opens a connection for each blocking pop. */
    @Test
    void rightPopWithoutATimeoutDeliversEachJobOnce() throws Exception {
        Queue<String> done = new ConcurrentLinkedQueue<>();
        List<Future<?>> workers = inBackground(20, thread -> {
            for (int i = 0; i < 5; i++) {
                done.add(template.opsForList().rightPop("jobs", Duration.ZERO));
            }
        });
        awaitBlockedClients(20);
        List<String> jobs = IntStream.range(0, 100).mapToObj(i -> "job " + i).toList();
        jobs.forEach(job -> template.opsForList().leftPush("jobs", job));
        for (Future<?> worker : workers) {
            worker.get();
        }
        assertThat(done).containsExactlyInAnyOrderElementsOf(jobs);
    }

    @Test
    void listenerGetsWhatIsSentToItsTopic() throws Exception {
        BlockingQueue<String> received = new LinkedBlockingQueue<>();
        listeners.addMessageListener(
                (message, pattern) -> received.add(new String(message.getBody(), UTF_8)), ChannelTopic.of("chat"));
        assertThat(template.convertAndSend("chat", "hello")).isEqualTo(1);
        assertThat(received.take()).isEqualTo("hello");
    }

    /** This listener turns keyspace notifications on with CONFIG SET. */
    @Test
    void expiryListenerHearsOfAnExpiredKey() throws Exception {
        BlockingQueue<String> expired = new LinkedBlockingQueue<>();
        KeyExpirationEventMessageListener listener = new KeyExpirationEventMessageListener(listeners);
        listener.setKeyspaceNotificationsConfigParameter("Ex");
        listener.setApplicationEventPublisher(
                event -> expired.add(new String(((RedisKeyExpiredEvent<?>) event).getSource(), UTF_8)));
        listener.afterPropertiesSet();
        template.opsForValue().set("session", "data", Duration.ofMillis(50));
        assertThat(expired.take()).isEqualTo("session");
    }
}
