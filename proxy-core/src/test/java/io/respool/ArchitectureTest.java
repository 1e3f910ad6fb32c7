package io.respool;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import io.respool.connection.Upstreams;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** Holds the rules that docs/architecture.md states. */
class ArchitectureTest {
    /** A package may use only those before it. */
    private static final List<String> ORDER = List.of(
            "config",
            "resp",
            "stats",
            "metrics",
            "memory",
            "command",
            "net",
            "link",
            "connection",
            "lane",
            "node",
            "route",
            "discovery",
            "auth",
            "feature",
            "present",
            "local",
            "spare",
            "tracking",
            "cache",
            "fanout",
            "pubsub",
            "durability",
            "blocking",
            "transaction",
            "activity",
            "client",
            "pool",
            "proxy");

    private static final List<String> API = List.of("io.respool.config", "io.respool.stats", "io.respool.proxy");

    private static final JavaClasses CLASSES = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .withImportOption(location -> !location.contains("/io/respool/testkit/"))
            .importPackages("io.respool");

    @Test
    void everyPackageHasItsPlaceInTheOrder() {
        assertThat(CLASSES.stream().map(type -> type.getPackageName().substring("io.respool.".length())))
                .isSubsetOf(ORDER);
    }

    @Test
    void noPackageUsesALaterOne() {
        for (int i = 0; i < ORDER.size() - 1; i++) {
            noClasses()
                    .that()
                    .resideInAPackage("io.respool." + ORDER.get(i))
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(packages(ORDER.subList(i + 1, ORDER.size())))
                    .allowEmptyShould(true)
                    .check(CLASSES);
        }
    }

    @Test
    void theClientKnowsNoFeatureButByItsInterfaces() {
        noClasses()
                .that()
                .resideInAPackage("io.respool.client")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(packages(ORDER.subList(ORDER.indexOf("spare"), ORDER.indexOf("activity"))))
                .check(CLASSES);
    }

    @Test
    void timeComesFromTheInjectedClock() {
        noClasses()
                .that()
                .resideOutsideOfPackage("io.respool.proxy")
                .should()
                .callMethod(System.class, "nanoTime")
                .check(CLASSES);
    }

    /** The embedded jar renames every other package. */
    @Test
    void thePackagesOfTheApiHaveNoOtherPublicTypeThanTheManualNames() throws IOException {
        String manual = Files.readString(Path.of("../docs/embedding.md")).split("## The API", 2)[1];
        List<JavaClass> exported = CLASSES.stream()
                .filter(type -> API.contains(type.getPackageName())
                        && type.getModifiers().contains(JavaModifier.PUBLIC))
                .toList();
        assertThat(exported)
                .filteredOn(JavaClass::isTopLevelClass)
                .map(JavaClass::getSimpleName)
                .isNotEmpty()
                .allMatch(name -> manual.matches("(?s).*[`.]" + name + "`.*"));
        assertThat(exported.stream()
                        .flatMap(type -> type.getMembers().stream())
                        .filter(member -> member.getModifiers().contains(JavaModifier.PUBLIC))
                        .flatMap(member -> member.getAllInvolvedRawTypes().stream())
                        .map(JavaClass::getPackageName)
                        .filter(name -> !name.startsWith("java.")))
                .isSubsetOf(API);
    }

    /** Nonces and names must differ between runs, and steer nothing. */
    @Test
    void chanceComesFromThePlatform() {
        noClasses()
                .that()
                .haveNameNotMatching(".*\\.(SystemPlatform|SocketFile|Fence|InstanceName)")
                .should()
                .dependOnClassesThat()
                .belongToAnyOf(ThreadLocalRandom.class, Random.class)
                .check(CLASSES);
    }

    @Test
    void onlyRoutingAndDiscoveryKnowTheKindOfDeployment() {
        noClasses()
                .that()
                .resideInAnyPackage(packages(ORDER.subList(ORDER.indexOf("auth"), ORDER.indexOf("pool"))))
                .should()
                .callMethod(Upstreams.class, "joinsCluster")
                .check(CLASSES);
    }

    @Test
    void noPackageHasOverThirtyFiles() {
        assertThat(CLASSES.stream()
                        .filter(JavaClass::isTopLevelClass)
                        .collect(Collectors.groupingBy(JavaClass::getPackageName, Collectors.counting())))
                .allSatisfy((name, files) -> assertThat(files).as(name).isLessThanOrEqualTo(30));
    }

    @Test
    void noTwoTopLevelTypesShareAName() {
        assertThat(CLASSES.stream()
                        .filter(JavaClass::isTopLevelClass)
                        .map(JavaClass::getSimpleName)
                        .filter(name -> !name.equals("package-info")))
                .doesNotHaveDuplicates();
    }

    private static String[] packages(List<String> names) {
        return names.stream().map(name -> "io.respool." + name).toArray(String[]::new);
    }
}
