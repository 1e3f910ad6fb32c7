package example;

import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

@Configuration
class RedisConfiguration {
    @Bean
    Proxy respool(@Value("${redis.url}") String url) {
        return Proxy.start(Settings.defaults().with("upstream", url).with("listen", "127.0.0.1:0"));
    }

    @Bean
    LettuceConnectionFactory redisConnectionFactory(Proxy respool) {
        return new LettuceConnectionFactory(
                "127.0.0.1", respool.addresses().get(0).port());
    }
}
