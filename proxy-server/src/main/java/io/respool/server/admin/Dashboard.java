package io.respool.server.admin;

import io.netty.handler.codec.http.FullHttpResponse;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** The dashboard's files, all from the jar. Only those listed here are served. */
final class Dashboard {
    private static final String UPLOT = "/META-INF/resources/webjars/uplot/1.6.30/dist/";
    private static final String SCRIPT = "text/javascript; charset=utf-8";
    private static final String STYLE = "text/css; charset=utf-8";

    private record Asset(String resource, String contentType) {}

    private static final Map<String, Asset> ASSETS = Map.ofEntries(
            Map.entry("/", new Asset("index.html", "text/html; charset=utf-8")),
            Map.entry("/icon.svg", new Asset("icon.svg", "image/svg+xml")),
            Map.entry("/dashboard.css", new Asset("dashboard.css", STYLE)),
            Map.entry("/uplot.css", new Asset(UPLOT + "uPlot.min.css", STYLE)),
            Map.entry("/uplot.js", new Asset(UPLOT + "uPlot.iife.min.js", SCRIPT)),
            script("api.js"),
            script("charts.js"),
            script("dashboard.js"),
            script("dom.js"),
            script("format.js"),
            script("status.js"),
            script("tables.js"));

    private Dashboard() {}

    private static Map.Entry<String, Asset> script(String name) {
        return Map.entry("/" + name, new Asset(name, SCRIPT));
    }

    static Optional<FullHttpResponse> file(String path) {
        return Optional.ofNullable(ASSETS.get(path)).map(Dashboard::read);
    }

    private static FullHttpResponse read(Asset asset) {
        try (InputStream in =
                Objects.requireNonNull(Dashboard.class.getResourceAsStream(asset.resource()), asset.resource())) {
            return Answer.ok(asset.contentType(), in.readAllBytes());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
