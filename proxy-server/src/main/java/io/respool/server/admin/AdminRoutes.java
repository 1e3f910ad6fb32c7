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
import io.respool.proxy.Scope;
import io.respool.server.admin.Guard.Access;
import io.respool.server.metrics.Metrics;
import io.respool.stats.ClientSelector;
import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What each path does. Called on the admin loop, which answers health checks itself and hands all that may wait to
 * one thread. Jackson and Micrometer load there, on first use.
 */
final class AdminRoutes {
    private static final int MAX_ROWS = 10_000;
    private static final int MAX_OFFSET = 10_000_000;
    private static final List<String> ACTIONS = List.of("/reload", "/pause", "/resume", "/drain", "/clients/close");

    private final Proxy proxy;
    private final Supplier<String> reload;
    private final Executor executor;
    /** Confined to the executor. */
    private @Nullable Metrics metrics;

    AdminRoutes(Proxy proxy, Supplier<String> reload, Executor executor) {
        this.proxy = proxy;
        this.reload = reload;
        this.executor = executor;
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
        try {
            return route(path, new Parameters(target));
        } catch (BadRequest e) {
            return completedFuture(e.answer());
        }
    }

    private CompletableFuture<FullHttpResponse> route(String path, Parameters parameters) {
        return switch (path) {
            case "/healthz" -> completedFuture(Answer.text(OK, "ok"));
            case "/readyz" -> completedFuture(readiness(scope(parameters)));
            case "/stats" -> later(() -> Json.answer(proxy.snapshot()));
            case "/metrics" -> later(this::scrape);
            case "/views" -> views(parameters.only("pool", "rows", "offset", "search"));
            case "/clients/close" -> close(parameters.only("pool", "user", "name", "address", "id"));
            case "/pause" -> pause(scope(parameters.only("pool")));
            case "/resume" -> resume(scope(parameters.only("pool")));
            case "/reload" -> forAllPools(parameters, this::reload);
            case "/drain" -> forAllPools(parameters, this::drain);
            default -> later(() -> Dashboard.file(path).orElseGet(() -> Answer.text(NOT_FOUND, "no such path")));
        };
    }

    private CompletableFuture<FullHttpResponse> forAllPools(Parameters parameters, Supplier<FullHttpResponse> work) {
        parameters.only();
        return later(work);
    }

    private CompletableFuture<FullHttpResponse> later(Supplier<FullHttpResponse> work) {
        return supplyAsync(work, executor);
    }

    private Scope scope(Parameters parameters) {
        String pool = parameters.selector("pool");
        Scope scope = pool == null ? proxy : proxy.pools().get(pool);
        if (scope == null) {
            throw new BadRequest(NOT_FOUND, "no such pool");
        }
        return scope;
    }

    private static Access access(String path) {
        return switch (path) {
            case "/healthz", "/readyz" -> Access.OPEN;
            case "/metrics" -> Access.SCRAPE;
            case "/" -> Access.PAGE;
            default -> Access.PRIVATE;
        };
    }

    /** Anyone may ask, so it gives only the kinds of problem, and no name or address. */
    private static FullHttpResponse readiness(Scope scope) {
        String reasons = scope.health().problems().stream()
                .map(Health.Problem::reason)
                .distinct()
                .collect(Collectors.joining(", "));
        String why = reasons.isEmpty() ? "" : "\nproblems: " + reasons;
        return scope.isReady() ? Answer.text(OK, "ready" + why) : Answer.text(SERVICE_UNAVAILABLE, "not ready" + why);
    }

    private CompletableFuture<FullHttpResponse> pause(Scope scope) {
        return supplyAsync(scope::pause, executor)
                .thenCompose(settled -> settled)
                .handleAsync((done, failure) -> expect(scope, "paused"), executor);
    }

    private CompletableFuture<FullHttpResponse> resume(Scope scope) {
        return later(() -> {
            scope.resume();
            return expect(scope, "serving");
        });
    }

    private FullHttpResponse drain() {
        proxy.drain();
        return Answer.text(OK, "draining");
    }

    /** A script that goes on to restart Redis must not hear "paused" if a resume or a drain got in between. */
    private static FullHttpResponse expect(Scope scope, String wanted) {
        Snapshot now = scope.snapshot();
        return Stream.concat(Stream.of(now), now.pools().values().stream())
                .map(Snapshot::state)
                .filter(state -> !state.equals(wanted))
                .findFirst()
                .map(state -> Answer.text(CONFLICT, "the proxy is " + state))
                .orElseGet(() -> Answer.text(OK, wanted));
    }

    private CompletableFuture<FullHttpResponse> views(Parameters parameters) {
        Scope scope = scope(parameters);
        Views.Query query = new Views.Query(
                (int) parameters.number("rows", 1, MAX_ROWS, 100),
                (int) parameters.number("offset", 0, MAX_OFFSET, 0),
                parameters.text("search", ""));
        return later(() -> Json.answer(scope.views(query)));
    }

    private CompletableFuture<FullHttpResponse> close(Parameters parameters) {
        Scope scope = scope(parameters);
        Long id = parameters.selector("id") == null ? null : parameters.number("id", 1, Long.MAX_VALUE, 1);
        ClientSelector which;
        try {
            which = new ClientSelector(
                    parameters.selector("user"), parameters.selector("name"), parameters.selector("address"), id);
        } catch (IllegalArgumentException e) {
            throw new BadRequest(BAD_REQUEST, String.valueOf(e.getMessage()));
        }
        return later(() -> {
            int closed = scope.closeClients(which);
            return Answer.text(OK, "closed " + closed + (closed == 1 ? " client" : " clients"));
        });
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
