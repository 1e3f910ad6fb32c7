package io.respool.server.settings;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.dataformat.yaml.YAMLFactory;
import com.fasterxml.jackson.dataformat.yaml.YAMLParser;
import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.Reader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.yaml.snakeyaml.error.Mark;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.reader.UnicodeReader;

/**
 * Reads the configuration file as a stream of tokens, so that each value keeps its line and its exact spelling. The
 * parser's own messages quote the file, which may hold passwords, and so are never shown.
 */
final class YamlFile {
    private static final String POOLS = "pools";
    private static final String QUOTE_HINT = "quote a value that starts with one of * & ! @ % [ { or holds \": \"";

    private final String file;
    private final YAMLParser parser;
    private final List<Assignment> entries = new ArrayList<>();

    /** Where each key was met. */
    private final Map<String, String> origins = new HashMap<>();

    /** The pool whose settings are being read, or null at the top. */
    private @Nullable String pool;

    private YamlFile(String file, YAMLParser parser) {
        this.file = file;
        this.parser = parser;
    }

    static List<Assignment> read(String file) {
        try (Reader reader = new UnicodeReader(new FileInputStream(file));
                YAMLParser parser = new YAMLFactory().createParser(reader)) {
            return new YamlFile(file, parser).documents();
        } catch (FileNotFoundException e) {
            throw new ConfigException("cannot read " + e.getMessage());
        } catch (IOException e) {
            if (e instanceof JsonProcessingException && e.getCause() instanceof MarkedYAMLException syntax) {
                throw new ConfigException("%s:%d: not valid YAML; write name: value, indent with spaces, and %s"
                        .formatted(file, mark(syntax).getLine() + 1, QUOTE_HINT));
            }
            throw new ConfigException(file + ": not readable as text; save it as UTF-8, without control characters");
        }
    }

    /** An unclosed quote or a missing colon is noticed lines later; the operator needs the line where it began. */
    private static Mark mark(MarkedYAMLException e) {
        boolean noticedLate = e.getContextMark() != null && !e.getContext().contains("block");
        return noticedLate ? e.getContextMark() : e.getProblemMark();
    }

    private List<Assignment> documents() throws IOException {
        for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
            if (token == JsonToken.START_OBJECT && entries.isEmpty()) {
                entries();
            } else if (token == JsonToken.START_OBJECT) {
                throw error("a second document starts here; keep all settings in one");
            } else if (!token.isScalarValue() || !scalar().isEmpty()) {
                throw error("expected lines of name: value, with a space after the colon");
            }
        }
        return List.copyOf(entries);
    }

    /** Reads the keys of the map that has just started. */
    private void entries() throws IOException {
        while (parser.nextToken() == JsonToken.FIELD_NAME) {
            if (pool == null && parser.currentName().equals(POOLS)) {
                pools();
            } else {
                entry();
            }
        }
    }

    private void pools() throws IOException {
        once(POOLS);
        ConfigException empty = error("pools: expected a name for each pool, with its settings indented below it");
        int before = entries.size();
        if (parser.nextToken() != JsonToken.START_OBJECT) {
            throw empty;
        }
        while (parser.nextToken() == JsonToken.FIELD_NAME) {
            String name = parser.currentName();
            try {
                Settings.defaults().withPool(name, Settings.defaults());
            } catch (ConfigException e) {
                throw error(String.valueOf(e.getMessage()));
            }
            once("pool " + name);
            pool = name;
            ConfigException bare = error("expected its settings, indented below its name");
            int others = entries.size();
            if (parser.nextToken() == JsonToken.START_OBJECT) {
                entries();
            }
            if (entries.size() == others) {
                throw bare;
            }
            pool = null;
        }
        if (entries.size() == before) {
            throw empty;
        }
    }

    private void entry() throws IOException {
        String name = parser.currentName();
        String origin = origin();
        Setting<?> setting = Sources.declared().stream()
                .filter(candidate -> candidate.name().equals(name))
                .findFirst()
                .orElseThrow(() -> error(Names.unknown("setting", name, validKeys())));
        if (pool != null && !setting.perPool()) {
            throw error(name + ": the process has one for all pools; set it at the top");
        }
        once(name);
        ConfigException emptySecret =
                error(name + ": the value is empty; quote one that starts with #, or remove the line");
        String text = value(setting);
        if (setting.isSecret() && text.isBlank()) {
            throw emptySecret;
        }
        entries.add(new Assignment(pool, name, text, origin));
    }

    private List<String> validKeys() {
        List<String> keys = new ArrayList<>(pool == null ? List.of(POOLS) : List.of());
        Sources.declared().forEach(setting -> keys.add(setting.name()));
        return keys;
    }

    private void once(String key) {
        String earlier = origins.put(inPool(key), origin());
        if (earlier != null) {
            throw error(key + " is already set at " + earlier);
        }
    }

    private String inPool(String text) {
        return pool == null ? text : "pool " + pool + ": " + text;
    }

    private String value(Setting<?> setting) throws IOException {
        JsonToken token = parser.nextToken();
        if (token != null && token.isScalarValue()) {
            return scalar();
        }
        if (!setting.isList()) {
            throw error(setting.name() + ": expected one value, not a list or a map");
        }
        List<String> items = new ArrayList<>();
        String key = "";
        for (int depth = 1; depth > 0; ) {
            token = parser.nextToken();
            if (token == null || token.isStructEnd()) {
                depth--;
            } else if (token.isStructStart() && key.isEmpty()) {
                depth++;
            } else if (token.isScalarValue()) {
                items.add(key + scalar());
                key = "";
            } else if (token == JsonToken.FIELD_NAME && setting.label().contains("=")) {
                key = parser.currentName() + "=";
            } else {
                throw error(setting.name() + ": expected a list of "
                        + setting.label().replace(",...", ""));
            }
        }
        return String.join(",", items);
    }

    /** A password such as *abc or !abc would otherwise be read, silently, as something else. */
    private String scalar() throws IOException {
        String tag = parser.getTypeId();
        // Jackson does not report a scalar's anchor; one that stands alone shows as an empty value wider than "".
        long width = parser.currentLocation().getCharOffset()
                - parser.currentTokenLocation().getCharOffset();
        boolean onlyAnchor = parser.getText().isEmpty() && width > 2;
        if (parser.isCurrentAlias() || onlyAnchor || (tag != null && !tag.endsWith(":str"))) {
            throw error("aliases and tags are not supported; " + QUOTE_HINT);
        }
        return parser.currentToken() == JsonToken.VALUE_NULL ? "" : parser.getText();
    }

    private String origin() {
        return file + ":" + parser.currentTokenLocation().getLineNr();
    }

    private ConfigException error(String message) {
        return new ConfigException(origin() + ": " + inPool(message));
    }
}
