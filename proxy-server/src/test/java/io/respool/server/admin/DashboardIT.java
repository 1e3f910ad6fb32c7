package io.respool.server.admin;

import static io.respool.server.Program.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.server.Program;
import io.respool.testkit.RespClient;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.logging.LogType;

/** The dashboard in headless Chromium, found on PATH. Screenshots are left in target/screenshots. */
class DashboardIT {
    private static final String MARKUP = "<img/src=x/onerror=alert(1)>";

    @AutoClose("quit")
    final ChromeDriver browser = browser();

    private static ChromeDriver browser() {
        ChromeOptions options = new ChromeOptions()
                .setBinary(onPath("chromium"))
                .addArguments("--headless", "--disable-gpu", "--disable-quic", "--window-size=1400,1500")
                .addArguments("--no-first-run", "--disable-background-networking", "--disable-component-update");
        if (System.getProperty("user.name").equals("root")) {
            options.addArguments("--no-sandbox");
        }
        return new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(onPath("chromedriver"))
                        .build(),
                options);
    }

    private static File onPath(String program) {
        return new File(Program.succeed("sh", "-c", "command -v " + program).strip());
    }

    private String text(String id) {
        return browser.findElement(By.id(id)).getText();
    }

    private void awaitText(String id, String part) {
        eventually(() -> text(id).contains(part));
    }

    /** Saves a screenshot in that colour scheme, and returns the page's background. */
    private String shoot(String name, String scheme) throws IOException {
        browser.executeCdpCommand(
                "Emulation.setEmulatedMedia",
                Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", scheme))));
        Files.write(
                Files.createDirectories(Program.JAR.resolveSibling("screenshots"))
                        .resolve(name + "-" + scheme + ".png"),
                browser.getScreenshotAs(OutputType.BYTES));
        return browser.findElement(By.tagName("body")).getCssValue("background-color");
    }

    @Test
    void followsAProxyFromIdleThroughTrafficAndAnOutage() throws IOException {
        try (Site site = new Site("budget=6", "slow-threshold=1ms")) {
            String origin = "http://127.0.0.1:" + site.port + "/";
            browser.get(origin);
            awaitText("status", "Serving");
            awaitText("client-list", "No clients are connected");
            assertThat(text("budget")).contains("of a budget of 6");
            assertThat(browser.findElement(By.id("chart-rate")).getDomAttribute("data-empty"))
                    .isEqualTo("No traffic");
            assertThat(browser.findElements(By.cssSelector(".chart canvas"))).hasSize(3);
            assertThat(shoot("idle", "dark")).isNotEqualTo(shoot("idle", "light"));

            try (RespClient client = site.connect();
                    RespClient worker = site.connect()) {
                client.ok("CLIENT", "SETNAME", MARKUP);
                client.ok("EVAL", "for i = 1, 3000000 do end", "0");
                worker.send("BLPOP", MARKUP, "0");
                eventually(() -> {
                    for (int i = 0; i < 500; i++) {
                        client.ok("GET", MARKUP);
                    }
                    return text("hot-keys").contains(MARKUP) && text("p99").endsWith("s");
                });
                for (String table : List.of("client-list", "queues", "slow")) {
                    awaitText(table, MARKUP);
                }
                assertThat(browser.findElements(By.cssSelector("main img"))).isEmpty();
                assertThat(text("clients")).isEqualTo("2");
                assertThat(text("commands")).contains("GET");
                assertThat(text("client-states")).contains("1 blocked");
                shoot("traffic", "light");
            }

            site.post("/pause");
            awaitText("notice", "POST /resume");
            site.post("/resume");
            site.redis.kill();
            awaitText("status", "Redis is down");
            awaitText("notice", site.redis.address());
            assertThat(browser.findElement(By.tagName("body")).getText()).doesNotContain("NaN", "undefined", "null");
            shoot("outage", "dark");

            assertThat(browser.manage().logs().get(LogType.BROWSER).getAll()).isEmpty();
            assertThat((List<?>)
                            browser.executeScript("return performance.getEntriesByType('resource').map(r => r.name)"))
                    .isNotEmpty()
                    .allMatch(url -> url.toString().startsWith(origin));
        }
        awaitText("status", "No contact");
        assertThat(text("notice")).contains("The figures below are from");
    }

    @Test
    void worksWithTheTokenAsItsPassword() {
        try (Site site = new Site("admin-token=sesame")) {
            browser.get("http://any:sesame@127.0.0.1:" + site.port + "/");
            awaitText("status", "Serving");
            assertThat(text("url")).isEqualTo(site.redis.url());
        }
    }

    @Test
    void readsQuantilesFromWhatTheBucketsGained() {
        try (Site site = new Site()) {
            browser.get("http://127.0.0.1:" + site.port + "/");
            assertThat(browser.executeAsyncScript("""
                    import('./format.js').then(({quantile, micros}) => {
                      const of = counts => ({bounds: [100, 2000], counts});
                      const gained = [[of([60, 50, 0]), of([10, 0, 0])]];
                      arguments[0]([
                        quantile(0.25, gained), quantile(0.75, gained), quantile(0.5, [[of([0, 0, 9])]]), quantile(0.5, []),
                      ].map(micros).join());
                    });
                    """)).isEqualTo("50 µs,1.05 ms,2 ms,–");
        }
    }
}
