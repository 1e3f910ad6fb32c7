package example;

import io.netty.util.Version;
import io.respool.proxy.Proxy;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;

@SpringBootApplication
public class App {
    public static void main(String[] arguments) {
        try (ConfigurableApplicationContext context = SpringApplication.run(App.class, arguments)) {
            context.getBean(StringRedisTemplate.class).opsForValue().set("greeting", "hello");
            System.out.println(
                    "app's Netty: " + Version.identify().get("netty-common").artifactVersion());
            System.out.println("proxy's transport: "
                    + context.getBean(Proxy.class).snapshot().transport());
        }
    }
}
