package io.respool.clients.shown;

import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

final class RedissonApp extends JavaApp {
    /** Redisson's default of three seconds is too short for a test machine that is busy. */
    private static final int TIMEOUT_MILLIS = 20_000;

    private final RedissonClient redisson;

    RedissonApp(Target target) {
        super("redisson", target);
        Config config = new Config();
        if (target.isCluster()) {
            config.useClusterServers()
                    .addNodeAddress("redis://" + target.address())
                    .setTimeout(TIMEOUT_MILLIS);
        } else {
            config.useSentinelServers()
                    .setMasterName(Target.PRIMARY)
                    .addSentinelAddress("redis://" + target.address())
                    .setTimeout(TIMEOUT_MILLIS);
        }
        redisson = Redisson.create(config);
        redisson.getTopic(channel).addListener(String.class, (from, message) -> messages.add(message));
    }

    @Override
    long increment(String key) {
        return redisson.getAtomicLong(key).incrementAndGet();
    }

    @Override
    long get(String key) {
        return redisson.getAtomicLong(key).get();
    }

    @Override
    void push(String queue, String job) {
        RLock lock = redisson.getLock(prefix + "lock");
        lock.lock();
        try {
            redisson.getBlockingQueue(queue).add(job);
        } finally {
            lock.unlock();
        }
    }

    @Override
    String take(String queue) throws InterruptedException {
        return redisson.<String>getBlockingQueue(queue).take();
    }

    @Override
    void publish(String message) {
        redisson.getTopic(channel).publish(message);
    }

    @Override
    public void close() {
        redisson.shutdown();
    }
}
