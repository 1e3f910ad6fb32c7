package io.respool.server.admin;

import static io.respool.server.admin.Browser.soon;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.respool.metrics.Histogram;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.logging.LogType;

/** What the dashboard shows, in a real browser. */
class DashboardIT {
    private static final String MARKUP = "<img/src=x/onerror=alert(1)>";

    @AutoClose
    static final Browser BROWSER = new Browser();

    @Test
    void followsAProxyFromIdleThroughTrafficAndAnOutage() {
        BROWSER.driver.get("about:blank");
        BROWSER.driver.manage().logs().get(LogType.BROWSER);
        try (Site site = new Site("budget=6", "slow-threshold=1ms")) {
            BROWSER.open(site);
            BROWSER.awaitText("status", "Serving");
            BROWSER.awaitText("client-list", "No clients are connected");
            BROWSER.awaitText("budget", "of a budget of 6");
            assertThat(BROWSER.driver.findElement(By.id("chart-rate")).getDomAttribute("data-empty"))
                    .isEqualTo("No traffic");
            assertThat(BROWSER.driver.findElements(By.cssSelector(".chart canvas")))
                    .hasSize(3);
            assertThat(BROWSER.shoot("idle", "dark")).isNotEqualTo(BROWSER.shoot("idle", "light"));

            try (RespClient client = site.connect();
                    RespClient worker = site.connect()) {
                client.ok("CLIENT", "SETNAME", MARKUP);
                client.ok("EVAL", "for i = 1, 3000000 do end return string.rep('x', 500000)", "0");
                worker.send("BLPOP", MARKUP, "0");
                soon(() -> {
                    for (int i = 0; i < 100; i++) {
                        client.ok("GET", MARKUP);
                    }
                    assertThat(BROWSER.text("hot-keys")).contains(MARKUP);
                    assertThat(BROWSER.text("p99")).endsWith("s");
                });
                for (String table : List.of("client-list", "queues", "slow", "names", "large")) {
                    BROWSER.awaitText(table, MARKUP);
                }
                assertThat(BROWSER.driver.findElements(By.cssSelector("main img")))
                        .isEmpty();
                soon(() -> assertThat(BROWSER.text("clients")).isEqualTo("2"));
                BROWSER.awaitText("commands", "GET");
                BROWSER.awaitText("users", "default");
                BROWSER.awaitText("slow", "running", "EVAL");
                BROWSER.awaitText("client-states", "1 blocked");
                BROWSER.shoot("traffic", "light");
            }

            site.post("/pause");
            BROWSER.awaitText("notice", "POST /resume");
            site.post("/resume");
            site.redis.kill();
            BROWSER.awaitText("status", "Redis is down");
            BROWSER.awaitText("notice", site.redis.address());
            assertThat(BROWSER.driver.findElement(By.tagName("body")).getText())
                    .doesNotContain("NaN", "undefined", "null");
            BROWSER.shoot("outage", "dark");

            assertThat(BROWSER.driver.manage().logs().get(LogType.BROWSER).getAll())
                    .isEmpty();
            assertThat(BROWSER.strings("return performance.getEntriesByType('resource').map(r => r.name)"))
                    .isNotEmpty()
                    .allMatch(url -> url.startsWith("http://127.0.0.1:" + site.port + "/"));
        }
        BROWSER.awaitText("status", "No contact");
        BROWSER.awaitText("notice", "The figures below are from");
    }

    @Test
    void headsEachOutageWithItsReason() {
        try (Site site = new Site("max-clients=2", "timeout=60s");
                RespClient client = site.connect()) {
            BROWSER.open(site);
            client.ok("CLIENT", "SETNAME", "report");
            site.redis.admin().ok("CONFIG", "SET", "lua-time-limit", "100");
            client.send("EVAL", "while true do end", "0");
            BROWSER.awaitText("status", "Redis is busy");
            BROWSER.awaitText("notice", "EVAL", "report");
            BROWSER.shoot("busy", "light");
            site.redis.admin().ok("SCRIPT", "KILL");
            client.read();

            try (RespClient second = site.connect()) {
                second.ok("PING");
                BROWSER.awaitText("status", "At max-clients");
            }

            site.redis.admin().ok("CONFIG", "SET", "maxmemory", "1");
            soon(() -> {
                client.call("SET", "k", "v");
                assertThat(BROWSER.text("status")).isEqualTo("Redis is full");
            });

            site.redis.admin().ok("CONFIG", "SET", "requirepass", "changed");
            site.proxy.pause().join();
            site.proxy.reload(site.proxy.settings().with("upstream", site.redis.url("default", "wrong")));
            site.proxy.resume();
            site.redis.admin().ok("CLIENT", "KILL", "TYPE", "normal");
            BROWSER.awaitText("status", "Login refused");
            site.redis.admin().pipeline("CONFIG SET maxmemory 0", "CONFIG SET requirepass wrong");
        }
    }

    @Test
    void aSelectionNeitherFreezesItsTableNorIsLost() {
        try (Site site = new Site()) {
            BROWSER.open(site);
            BROWSER.awaitText("nodes", "Up");
            BROWSER.driver.executeScript("getSelection().selectAllChildren(document.querySelector('#nodes td.mono'))");
            site.redis.freeze();
            BROWSER.awaitText("status", "Redis is not answering");
            soon(() -> assertThat(BROWSER.column("nodes", "Health")).containsExactly("Stalled"));
            assertThat(BROWSER.driver.executeScript("return getSelection().toString()"))
                    .isEqualTo(site.redis.address());
            site.redis.thaw();
            BROWSER.awaitText("status", "Serving");
        }
    }

    @Test
    void showsTheLengthAndTrendOfAQueueWhoseWorkerIsSlow() {
        try (Site site = new Site();
                RespClient client = site.connect()) {
            BROWSER.open(site);
            client.ok("RPUSH", "jobs", "first");
            client.ok("BLPOP", "jobs", "0");
            soon(() -> assertThat(BROWSER.column("queues", "Length")).containsExactly("0"));
            client.sendRaw(RespClient.encode("RPUSH", "jobs", "job").repeat(500))
                    .read(500);
            soon(() -> assertThat(BROWSER.column("queues", "Length")).containsExactly("500"));
            assertThat(BROWSER.column("queues", "Trend").get(0)).startsWith("↑");
        }
    }

    @Test
    void showsTheCachesShareOfHits() {
        try (Site site = new Site("cache-keys=flag:*");
                RespClient client = site.connect()) {
            BROWSER.open(site);
            client.ok("SET", "flag:new", "on");
            soon(() -> {
                client.ok("GET", "flag:new");
                assertThat(BROWSER.text("cache")).isEqualTo("100%");
            });
        }
    }

    @Test
    void showsKeysAndNamesWholeAtEveryWidthWithReadablePills() {
        List<String> keys = List.of("bull:email-notifications:wait", "bull:email-notifications:wait-low", "用户:购物车:42");
        try (Site site = new Site();
                RespClient client = site.connect()) {
            client.ok("CLIENT", "SETNAME", "checkout-service-7d9f8b6c5d-x2x9k");
            client.send("BLPOP", keys.get(0), keys.get(1), keys.get(2).getBytes(UTF_8), "0");
            BROWSER.open(site);
            soon(() -> assertThat(BROWSER.column("queues", "Key")).containsExactlyInAnyOrderElementsOf(keys));
            for (int width : new int[] {390, 1280}) {
                BROWSER.resize(width);
                soon(() ->
                        assertThat(BROWSER.strings("""
                        return [...document.querySelectorAll('#queues td:first-child, #client-list td:first-child, #names td:first-child')]
                          .map(td => td.scrollWidth <= td.clientWidth && td.getBoundingClientRect().right <= innerWidth
                            && document.documentElement.scrollWidth <= innerWidth);
                        """)).hasSizeGreaterThan(4).containsOnly("true"));
                BROWSER.shoot("names-" + width, "light");
            }
            for (String scheme : List.of("dark", "light")) {
                BROWSER.useScheme(scheme);
                assertThat(pillContrasts()).as(scheme).hasSize(6).allMatch(ratio -> Double.parseDouble(ratio) >= 4.5);
            }
        }
    }

    /** WCAG's contrast ratio for a pill of each tone, on the page and on a card. */
    private static List<String> pillContrasts() {
        return BROWSER.strings("""
                const canvas = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
                const luminance = (...layers) => {
                  layers.forEach(colour => { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); });
                  const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(c => c / 255)
                    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
                  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
                };
                return ['body', '.card'].flatMap(behind => ['green', 'amber', 'red'].map(tone => {
                  const pill = document.getElementById('status');
                  pill.className = `pill ${tone}`;
                  const {color, backgroundColor} = getComputedStyle(pill);
                  const ratio = luminance(color) / luminance(getComputedStyle(document.querySelector(behind)).backgroundColor, backgroundColor);
                  return Math.max(ratio, 1 / ratio);
                }));
                """);
    }

    @Test
    void chartsSurviveAReloadAndHaveSeveralTimeLabels() {
        BROWSER.driver.executeCdpCommand("Page.addScriptToEvaluateOnNewDocument", Map.of("source", """
                const fillText = CanvasRenderingContext2D.prototype.fillText;
                const clearRect = CanvasRenderingContext2D.prototype.clearRect;
                CanvasRenderingContext2D.prototype.clearRect = function (...all) { this.canvas.labels = []; clearRect.apply(this, all); };
                CanvasRenderingContext2D.prototype.fillText = function (...all) { this.canvas.labels?.push(all[0]); fillText.apply(this, all); };
                """));
        try (Site site = new Site();
                RespClient client = site.connect()) {
            BROWSER.open(site);
            By chart = By.id("chart-rate");
            soon(() -> assertThat(BROWSER.driver.findElement(chart).getDomAttribute("data-empty"))
                    .isNotNull());
            client.ok("GET", "k");
            soon(() -> assertThat(BROWSER.driver.findElement(chart).getDomAttribute("data-empty"))
                    .isNull());

            BROWSER.driver.navigate().refresh();
            BROWSER.awaitText("status", "Serving");
            assertThat(BROWSER.driver.findElement(chart).getDomAttribute("data-empty"))
                    .isNull();
            soon(() -> assertThat(BROWSER.strings("return document.querySelector('#chart-rate canvas').labels ?? []"))
                    .filteredOn(label -> label.matches("\\d\\d:\\d\\d:\\d\\d"))
                    .hasSize(3));
        }
    }

    private static double quantile(double q, List<Long> before, Histogram now) {
        Object micros = BROWSER.driver.executeAsyncScript(
                """
                const [q, bounds, counts, before, done] = arguments;
                import('./format.js').then(({quantile}) => done(quantile(q, [[{bounds, counts}, {bounds, counts: before}]]) ?? -1));
                """, q, now.snapshot().bounds(), now.snapshot().counts(), before);
        return ((Number) micros).doubleValue();
    }

    @Test
    void readsQuantilesWithinAFifthFromWhatTheBucketsGained() {
        try (Site site = new Site()) {
            BROWSER.open(site);
            Histogram latency = Histogram.ofMicros();
            for (Duration took : List.of(Duration.ofSeconds(12), Duration.ofMillis(300), Duration.ofMillis(251))) {
                List<Long> before = latency.snapshot().counts();
                assertThat(quantile(0.99, before, latency)).isEqualTo(-1);
                latency.record(took.toNanos() / 1000, 1);
                assertThat(quantile(0.99, before, latency))
                        .isCloseTo((double) took.toNanos() / 1000, withinPercentage(20));
                latency.record(1100, 9);
                assertThat(quantile(0.5, before, latency)).isCloseTo(1100, withinPercentage(20));
            }
        }
    }
}
