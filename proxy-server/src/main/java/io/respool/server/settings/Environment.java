package io.respool.server.settings;

import io.respool.config.ConfigException;
import io.respool.config.Setting;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** Reads the RESPOOL_ variables. An empty one counts as unset. */
final class Environment {
    private static final String PREFIX = "RESPOOL_";
    private static final String TEST_PREFIX = "RESPOOL_TEST_";
    private static final String LAUNCHER_VARIABLE = "RESPOOL_JAVA_OPTS";

    private Environment() {}

    static List<Assignment> read(Map<String, String> variables) {
        Map<String, String> settingByVariable = new HashMap<>();
        settingByVariable.put(variable(Sources.CONFIG.name()), Sources.CONFIG.name());
        for (Setting<?> setting : Sources.declared()) {
            settingByVariable.put(variable(setting.name()), setting.name());
        }
        List<Assignment> entries = new ArrayList<>();
        for (Map.Entry<String, String> variable : new TreeMap<>(variables).entrySet()) {
            String name = variable.getKey();
            if (!name.startsWith(PREFIX) || variable.getValue().isEmpty() || name.equals(LAUNCHER_VARIABLE)) {
                continue;
            }
            String setting = settingByVariable.get(name);
            if (setting != null) {
                entries.add(new Assignment(setting, variable.getValue(), name));
            } else if (!name.startsWith(TEST_PREFIX) && !isServiceLink(name, variable.getValue())) {
                List<String> valid = new ArrayList<>(settingByVariable.keySet());
                valid.add(LAUNCHER_VARIABLE);
                throw new ConfigException(Names.unknown("variable", name, valid));
            }
        }
        return entries;
    }

    private static String variable(String setting) {
        return PREFIX + setting.toUpperCase(Locale.ROOT).replace('-', '_');
    }

    /** Kubernetes gives every pod these for each service whose name starts with respool. */
    private static boolean isServiceLink(String name, String value) {
        return name.matches("\\w+_(SERVICE_HOST|SERVICE_PORT(_\\w+)?|PORT_\\d+_(TCP|UDP|SCTP)(_\\w+)?)")
                || (name.endsWith("_PORT") && value.contains("://"));
    }
}
