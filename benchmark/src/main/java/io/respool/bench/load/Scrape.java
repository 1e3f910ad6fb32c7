package io.respool.bench.load;

import io.respool.bench.contender.Deployment;
import io.respool.bench.contender.Setup;
import io.respool.bench.generator.Endpoint;
import io.respool.bench.generator.Session;
import io.respool.bench.generator.Traffic;
import io.respool.bench.measure.RunFailure;
import io.respool.bench.measure.Sample;
import io.respool.bench.measure.Window;
import io.respool.testkit.Io;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import org.HdrHistogram.Histogram;

/** Requests for /metrics, one after another, while a crowd is connected. */
final class Scrape implements Driver {
    @Override
    public void warmUp(Deployment deployment, Duration time) {
        scrape(deployment, WARM_UP_CLIENTS, time);
    }

    @Override
    public Sample measure(Deployment deployment, Duration time) {
        return scrape(deployment, Setup.CROWD, time);
    }

    private static Sample scrape(Deployment deployment, int clients, Duration time) {
        HttpClient http =
                HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
        URI metrics =
                URI.create("http://" + Endpoint.HOST + ":" + deployment.site().adminPort() + "/metrics");
        HttpRequest request =
                HttpRequest.newBuilder(metrics).timeout(Duration.ofSeconds(20)).build();
        try (Session session = new Session(deployment.site().listen())) {
            Traffic.idle(clients).start(session);
            Histogram latencies = new Histogram(3);
            Window window = new Window(deployment, latencies::getTotalCount);
            long end = System.nanoTime() + time.toNanos();
            do {
                long since = System.nanoTime();
                HttpResponse<String> response = Io.get(() -> http.send(request, HttpResponse.BodyHandlers.ofString()));
                latencies.recordValue(System.nanoTime() - since);
                if (!response.body().contains("respool_upstream_connections")) {
                    throw new RunFailure("answered " + response.statusCode() + " without its metrics");
                }
            } while (System.nanoTime() - end < 0);
            window.end();
            session.finish();
            return Generated.sample(window, latencies);
        }
    }
}
