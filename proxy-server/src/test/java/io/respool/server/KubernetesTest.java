package io.respool.server;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import io.respool.config.Settings;
import io.respool.server.settings.Sources;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The Kubernetes examples against the settings that they give respool. */
class KubernetesTest {
    private static Map<String, JsonNode> byKind(String file) throws IOException {
        Map<String, JsonNode> objects = new HashMap<>();
        new YAMLMapper()
                .readerFor(JsonNode.class)
                .<JsonNode>readValues(Files.readString(Program.ROOT.resolve("conf/kubernetes/" + file)))
                .forEachRemaining(object -> objects.put(object.get("kind").asText(), object));
        return objects;
    }

    private static Map<String, String> variables(JsonNode container) {
        Map<String, String> variables = new HashMap<>();
        container
                .get("env")
                .forEach(item -> variables.put(
                        item.get("name").asText(), item.required("value").asText()));
        return variables;
    }

    private static void assertFitsItsPod(Settings pool, JsonNode container, JsonNode pod) {
        assertThat(pool.get(Settings.ADMIN).port())
                .isEqualTo(container.at("/ports/0/containerPort").asInt());
        assertThat(container.findValuesAsText("mountPath"))
                .contains(pool.get(Settings.UPSTREAM_PASSWORD_FILE)
                        .orElseThrow()
                        .getParent()
                        .toString());
        assertThat(pool.get(Settings.DRAIN_DELAY)
                        .plus(pool.get(Settings.DRAIN_TIMEOUT))
                        .toSeconds())
                .isLessThan(pod.get("terminationGracePeriodSeconds").asLong());
    }

    @Test
    void theSidecar() throws IOException {
        JsonNode pod = byKind("sidecar.yml").get("Deployment").at("/spec/template/spec");
        JsonNode sidecar = pod.requiredAt("/initContainers/0");

        assertFitsItsPod(Sources.of(variables(sidecar), List.of()).load().settings(), sidecar, pod);
    }

    @Test
    void theCentralTier(@TempDir Path folder) throws IOException {
        Map<String, JsonNode> objects = byKind("central.yml");
        JsonNode template = objects.get("Deployment").at("/spec/template");
        JsonNode container = template.requiredAt("/spec/containers/0");
        Map<String, String> variables = variables(container);
        String name = Path.of(variables.get("RESPOOL_CONFIG")).getFileName().toString();
        String file = objects.get("ConfigMap").get("data").required(name).asText();
        variables.put(
                "RESPOOL_CONFIG", Files.writeString(folder.resolve(name), file).toString());

        Settings pool =
                Sources.of(variables, List.of()).load().settings().pools().get("main");

        assertFitsItsPod(pool, container, template.get("spec"));
        assertThat(pool.get(Settings.LISTEN).get(0).port())
                .isEqualTo(container.at("/ports/1/containerPort").asInt());
        assertThat(objects.get("Service").at("/spec/ports/0/targetPort")).isEqualTo(container.at("/ports/1/name"));
        assertThat(template.at("/metadata/labels"))
                .isEqualTo(objects.get("Service").at("/spec/selector"))
                .isEqualTo(objects.get("PodDisruptionBudget").at("/spec/selector/matchLabels"));
    }
}
