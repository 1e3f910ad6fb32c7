package io.respool;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Holds the rules that docs/architecture.md states. */
class ArchitectureTest {
    /** A package may use only those before it. */
    private static final List<String> ORDER = List.of(
            "config",
            "resp",
            "stats",
            "memory",
            "command",
            "net",
            "upstream",
            "route",
            "discovery",
            "auth",
            "feature",
            "present",
            "local",
            "spare",
            "tracking",
            "cache",
            "pubsub",
            "durability",
            "blocking",
            "transaction",
            "activity",
            "client",
            "pool",
            "proxy");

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
