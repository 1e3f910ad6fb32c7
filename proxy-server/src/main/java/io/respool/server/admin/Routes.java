package io.respool.server.admin;

import static io.netty.handler.codec.http.HttpResponseStatus.BAD_REQUEST;
import static io.netty.handler.codec.http.HttpResponseStatus.CONFLICT;
import static io.netty.handler.codec.http.HttpResponseStatus.METHOD_NOT_ALLOWED;
import static io.netty.handler.codec.http.HttpResponseStatus.NOT_FOUND;
import static io.netty.handler.codec.http.HttpResponseStatus.OK;
import static io.netty.handler.codec.http.HttpResponseStatus.SERVICE_UNAVAILABLE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.supplyAsync;

import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.QueryStringDecoder;
import io.respool.config.ConfigException;
import io.respool.proxy.Proxy;
import io.respool.server.admin.Guard.Access;
import io.respool.server.metrics.Metrics;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What each path does. Called on the admin loop, which answers health checks itself and hands all that may wait to
 * one worker thread. Jackson and Micrometer load there, on first use.
 */
final class Routes {
    private static final int MAX_ROWS = 10_000;
    private static final List<String> ACTIONS = List.of("/reload", "/pause", "/resume", "/drain");

    private final Proxy proxy;
    private final Supplier<String> reload;
    private final Executor worker;
    /** Confined to the worker. */
    private @Nullable Metrics metrics;

    Routes(Proxy proxy, Supplier<String> reload, Executor worker) {
        this.proxy = proxy;
        this.reload = reload;
        this.worker = worker;
    }

    CompletableFuture<FullHttpResponse> answer(HttpRequest request, boolean local) {
        QueryStringDecoder target = new QueryStringDecoder(request.uri());
        String path = target.rawPath();
        FullHttpResponse refusal = Guard.refusal(request.headers(), access(path), local, proxy.settings());
        if (refusal != null) {
            return completedFuture(refusal);
        }
        HttpMethod method = request.method().equals(HttpMethod.HEAD) ? HttpMethod.GET : request.method();
        HttpMethod allowed = ACTIONS.contains(path) ? HttpMethod.POST : HttpMethod.GET;
        if (!method.equals(allowed)) {
            FullHttpResponse response = Answer.text(METHOD_NOT_ALLOWED, "use " + allowed);
            response.headers().set("Allow", allowed);
            return completedFuture(response);
        }
        return switch (path) {
            case "/healthz" -> completedFuture(Answer.text(OK, "ok"));
            case "/readyz" ->
                completedFuture(
                        proxy.isReady() ? Answer.text(OK, "ready") : Answer.text(SERVICE_UNAVAILABLE, "not ready"));
            case "/pause" ->
                supplyAsync(proxy::pause, worker)
                        .thenCompose(settled -> settled)
                        .handleAsync((done, failure) -> expect("paused"), worker);
            default -> supplyAsync(() -> work(path, target), worker);
        };
    }

    private static Access access(String path) {
        return switch (path) {
            case "/healthz", "/readyz" -> Access.OPEN;
            case "/metrics" -> Access.SCRAPE;
            case "/" -> Access.PAGE;
            default -> Access.PRIVATE;
        };
    }

    private FullHttpResponse work(String path, QueryStringDecoder target) {
        return switch (path) {
            case "/stats" -> Json.answer(proxy.snapshot());
            case "/views" -> views(target);
            case "/metrics" -> scrape();
            case "/reload" -> reload();
            case "/resume" -> {
                proxy.resume();
                yield expect("serving");
            }
            case "/drain" -> {
                proxy.drain();
                yield Answer.text(OK, "draining");
            }
            default -> Dashboard.file(path).orElseGet(() -> Answer.text(NOT_FOUND, "no such path"));
        };
    }

    /** A script that goes on to restart Redis must not hear "paused" if a resume or a drain got in between. */
    private FullHttpResponse expect(String wanted) {
        String state = proxy.snapshot().state();
        return state.equals(wanted) ? Answer.text(OK, state) : Answer.text(CONFLICT, "the proxy is " + state);
    }

    private FullHttpResponse views(QueryStringDecoder target) {
        String query = target.rawQuery().isEmpty() ? "rows=100" : target.rawQuery();
        int rows = query.matches("rows=\\d{1,9}") ? Integer.parseInt(query.substring("rows=".length())) : 0;
        if (rows < 1 || rows > MAX_ROWS) {
            return Answer.text(BAD_REQUEST, "expected rows=N, from 1 to " + MAX_ROWS);
        }
        return Json.answer(proxy.views(rows));
    }

    private FullHttpResponse scrape() {
        if (metrics == null) {
            metrics = new Metrics(proxy.snapshot());
        }
        return Answer.ok(Metrics.CONTENT_TYPE, metrics.scrape(proxy.snapshot()).getBytes(UTF_8));
    }

    private FullHttpResponse reload() {
        try {
            return Answer.text(OK, reload.get());
        } catch (ConfigException e) {
            return Answer.text(BAD_REQUEST, String.valueOf(e.getMessage()));
        }
    }
}
