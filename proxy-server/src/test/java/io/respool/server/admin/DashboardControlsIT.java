package io.respool.server.admin;

import static io.respool.server.admin.Browser.soon;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;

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

    /** A headless browser leaves a prompt unanswered, so a request that brought one up would never end. */
    @Test
    void aWrongTokenBringsUpNoPromptUntilOneIsAskedFor() {
        try (Site site = new Site("admin-token=sesame")) {
            BROWSER.driver.get("http://any:sesame@127.0.0.1:" + site.port + "/");
            BROWSER.awaitText("status", "Serving");
            site.proxy.reload(site.proxy.settings().with("admin-token", "rotated"));
            soon(() -> assertThat(BROWSER.strings(
                            "return performance.getEntriesByType('resource').map(r => r.responseStatus)"))
                    .filteredOn("401"::equals)
                    .hasSizeGreaterThan(2));
            assertThat(BROWSER.text("status")).isEqualTo("Token needed");
            assertThat(BROWSER.text("sign-in")).isEqualTo("Enter the token");
            assertThat(site.get("/").head()).contains("WWW-Authenticate: Basic");

            site.proxy.reload(site.proxy.settings().with("admin-token", "sesame"));
            BROWSER.driver.executeScript("document.getElementById('sign-in').click()");
            BROWSER.awaitText("status", "Serving");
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
        }
    }
}
