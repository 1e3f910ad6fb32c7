package io.respool.server.admin;

import static io.respool.server.admin.Browser.soon;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.UsernameAndPassword;
import org.openqa.selenium.bidi.module.Network;
import org.openqa.selenium.bidi.network.AddInterceptParameters;
import org.openqa.selenium.bidi.network.InterceptPhase;

/** What an operator can do from the dashboard, in a real browser. */
class DashboardControlsIT {
    @AutoClose
    static final Browser BROWSER = new Browser();

    @Test
    void findsOneOfManyClientsAndClosesIt() {
        List<RespClient> clients = new ArrayList<>();
        try (Site site = new Site()) {
            for (int i = 0; i < 200; i++) {
                clients.add(site.connect());
                clients.get(i).ok("CLIENT", "SETNAME", "app-%03d".formatted(i));
            }
            clients.get(0).sendRaw(RespClient.encode("GET", "k").repeat(5000)).read(5000);
            BROWSER.open(site);
            soon(() -> {
                clients.get(150).ok("GET", "k");
                assertThat(BROWSER.column("client-list", "Name")).startsWith("app-150", "app-000");
            });
            assertThat(BROWSER.text("page")).isEqualTo("1–10 of 200");
            BROWSER.click("#next");
            BROWSER.awaitText("page", "11–20 of 200");
            assertThat(BROWSER.column("client-list", "Name")).hasSize(10).doesNotContain("app-150", "app-000");

            BROWSER.driver.findElement(By.id("search")).sendKeys("app-177");
            soon(() -> assertThat(BROWSER.column("client-list", "Name")).containsExactly("app-177"));
            assertThat(BROWSER.clickAndAnswer("#client-list button", false)).contains("app-177");
            clients.get(177).ok("PING");
            BROWSER.clickAndAnswer("#client-list button", true);
            BROWSER.awaitText("outcome", "Closed 1 client");
            clients.get(177).expectClosed();
            BROWSER.awaitText("client-list", "No client matches");

            BROWSER.clickAndAnswer("#names button[aria-label$='app-000']", true);
            clients.get(0).expectClosed();
            BROWSER.clickAndAnswer("#users button", true);
            BROWSER.awaitText("outcome", "Closed 198 clients");
        } finally {
            clients.forEach(RespClient::close);
        }
    }

    @Test
    void pausesAndResumesWithTheTokenAsItsPassword() {
        try (Site site = new Site("admin-token=sesame");
                RespClient client = site.connect()) {
            BROWSER.driver.get("http://any:sesame@127.0.0.1:" + site.port + "/");
            BROWSER.awaitText("status", "Serving");
            assertThat(BROWSER.text("url")).isEqualTo(site.redis.url());

            BROWSER.clickAndAnswer("#pause", true);
            BROWSER.awaitText("status", "Paused");
            client.send("SET", "k", "v");
            BROWSER.awaitText("notice", "Waiting: 1 command");
            BROWSER.click("#resume");
            assertThat(client.read().text()).isEqualTo("OK");
            BROWSER.awaitText("status", "Serving");
        }
    }

    @Test
    void aCancelledPromptForTheTokenDoesNotComeBack() {
        try (Site site = new Site("admin-token=sesame");
                Browser browser = new Browser(true);
                Network network = new Network(browser.driver)) {
            AtomicInteger prompts = new AtomicInteger();
            AtomicInteger answered = new AtomicInteger();
            network.addIntercept(new AddInterceptParameters(InterceptPhase.AUTH_REQUIRED));
            network.onAuthRequired(prompt -> {
                String request = prompt.getRequest().getRequestId();
                if (prompts.incrementAndGet() == 2) {
                    network.cancelAuth(request);
                } else {
                    network.continueWithAuth(
                            request, new UsernameAndPassword("any", prompts.get() == 1 ? "sesame" : "rotated"));
                }
                answered.incrementAndGet();
            });
            browser.open(site);
            soon(() -> assertThat(answered).hasValue(1));
            browser.awaitText("status", "Serving");
            site.proxy.reload(site.proxy.settings().with("admin-token", "rotated"));
            soon(() -> assertThat(browser.strings(
                            "return performance.getEntriesByType('resource').map(r => r.responseStatus)"))
                    .filteredOn("401"::equals)
                    .hasSizeGreaterThan(2));
            assertThat(browser.text("status")).isEqualTo("Token needed");
            assertThat(prompts).hasValue(1);

            browser.driver.executeScript("setTimeout(() => document.getElementById('sign-in').click(), 200)");
            soon(() -> assertThat(answered).hasValue(2));
            soon(() -> assertThat(browser.driver.getPageSource())
                    .contains("admin-token")
                    .doesNotContain("sign-in"));
            assertThat(prompts).hasValue(2);

            browser.driver.navigate().refresh();
            soon(() -> assertThat(answered).hasValue(3));
            browser.awaitText("status", "Serving");
            assertThat(prompts).hasValue(3);
        }
    }

    @Test
    void showsEachPoolAndActsOnTheChosenOneAlone() {
        try (RedisServer other = RedisServer.startLocal();
                Site site = new Site(other);
                RespClient client = site.connect()) {
            client.ok("CLIENT", "SETNAME", "web");
            BROWSER.open(site);
            soon(() -> assertThat(BROWSER.column("pools", "Pool")).containsExactly("cache", "sessions"));
            soon(() -> assertThat(BROWSER.column("client-list", "Pool")).containsExactly("cache"));

            BROWSER.click("#pools a[href$='sessions']");
            BROWSER.awaitText("url", other.url());
            BROWSER.awaitText("client-list", "No clients are connected");
            assertThat(BROWSER.clickAndAnswer("#pause", true)).contains("sessions");
            soon(() -> assertThat(BROWSER.column("pools", "Health")).containsExactly("Serving", "Paused"));
            client.ok("GET", "k");

            BROWSER.click("#all-pools");
            BROWSER.awaitText("notice", "for sessions");
            BROWSER.click("#resume");
            other.kill();
            soon(() -> assertThat(BROWSER.column("pools", "Health")).containsExactly("Serving", "Redis is down"));
            BROWSER.awaitText("notice", "sessions: " + other.address());
            other.restart();
        }
    }
}
