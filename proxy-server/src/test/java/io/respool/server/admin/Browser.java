package io.respool.server.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.respool.server.Program;
import io.respool.testkit.Io;
import java.io.File;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.awaitility.core.ThrowingRunnable;
import org.openqa.selenium.By;
import org.openqa.selenium.NoSuchElementException;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.PageLoadStrategy;
import org.openqa.selenium.StaleElementReferenceException;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;

/** Headless Chromium, found on PATH. Screenshots are left in target/screenshots. */
final class Browser implements AutoCloseable {
    final ChromeDriver driver;

    Browser() {
        this(false);
    }

    /** @param bidi whether to open WebDriver BiDi, by which a test sees and answers the prompt for a password */
    Browser(boolean bidi) {
        ChromeOptions options = new ChromeOptions()
                .setBinary(onPath("chromium"))
                .addArguments("--headless", "--disable-gpu", "--disable-quic")
                .addArguments("--no-first-run", "--disable-background-networking", "--disable-component-update");
        if (bidi) {
            // A command that waited for the page would hold up the answer to its prompt.
            options.enableBiDi().setPageLoadStrategy(PageLoadStrategy.NONE);
        }
        if (System.getProperty("user.name").equals("root")) {
            options.addArguments("--no-sandbox");
        }
        driver = new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(onPath("chromedriver"))
                        .build(),
                options);
        resize(1280);
    }

    private static File onPath(String program) {
        return new File(Program.succeed("sh", "-c", "command -v " + program).strip());
    }

    /** Repeats an assertion until it holds. The page may replace an element between two steps of it. */
    static void soon(ThrowingRunnable assertion) {
        await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .atMost(Duration.ofSeconds(45))
                .ignoreExceptionsMatching(
                        e -> e instanceof StaleElementReferenceException || e instanceof NoSuchElementException)
                .untilAsserted(assertion);
    }

    void open(Site site) {
        driver.get("http://127.0.0.1:" + site.port + "/");
    }

    void resize(int width) {
        driver.executeCdpCommand(
                "Emulation.setDeviceMetricsOverride",
                Map.of("width", width, "height", 2600, "deviceScaleFactor", 1, "mobile", false));
    }

    /** Takes "light" or "dark". */
    void useScheme(String scheme) {
        driver.executeCdpCommand(
                "Emulation.setEmulatedMedia",
                Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", scheme))));
    }

    /** Saves a screenshot in that colour scheme, and returns the page's background. */
    String shoot(String name, String scheme) {
        useScheme(scheme);
        Io.run(() -> Files.write(
                Files.createDirectories(Program.JAR.resolveSibling("screenshots"))
                        .resolve(name + "-" + scheme + ".png"),
                driver.getScreenshotAs(OutputType.BYTES)));
        return driver.findElement(By.tagName("body")).getCssValue("background-color");
    }

    String text(String id) {
        return driver.findElement(By.id(id)).getText();
    }

    void awaitText(String id, String... parts) {
        soon(() -> assertThat(text(id)).as(id).contains(parts));
    }

    /** The text of one column of a table, by its heading. */
    List<String> column(String id, String heading) {
        return strings("""
                const [head, ...rows] = document.querySelectorAll(`#${arguments[0]} tr`);
                return rows.map(row => row.cells[[...head.cells].findIndex(th => th.textContent === arguments[1])].textContent);
                """, id, heading);
    }

    List<String> strings(String script, Object... arguments) {
        return ((List<?>) driver.executeScript(script, arguments))
                .stream().map(String::valueOf).toList();
    }

    void click(String selector) {
        soon(() -> {
            assertThat(driver.findElements(By.cssSelector(selector)))
                    .as(selector)
                    .anyMatch(found -> found.isDisplayed());
            driver.findElement(By.cssSelector(selector)).click();
        });
    }

    /** Clicks, answers the question that follows, and returns it. */
    String clickAndAnswer(String selector, boolean yes) {
        click(selector);
        var question = driver.switchTo().alert();
        String text = question.getText();
        if (yes) {
            question.accept();
        } else {
            question.dismiss();
        }
        return text;
    }

    @Override
    public void close() {
        driver.quit();
    }
}
