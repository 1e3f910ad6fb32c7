package io.respool.server.settings;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.dataformat.yaml.YAMLFactory;
import com.fasterxml.jackson.dataformat.yaml.YAMLParser;
import io.respool.config.ConfigException;
import io.respool.config.Setting;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.Reader;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.yaml.snakeyaml.error.Mark;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.reader.UnicodeReader;

/**
 * Reads the configuration file as a stream of tokens, so that each value keeps its line and its exact spelling. The
 * parser's own messages quote the file, which may hold passwords, and so are never shown.
 */
final class YamlFile {
    private static final String QUOTE_HINT = "quote a value that starts with one of * & ! @ % [ { or holds \": \"";

    private final String file;
    private final YAMLParser parser;
    private final Map<String, Entry> entries = new LinkedHashMap<>();

    private YamlFile(String file, YAMLParser parser) {
        this.file = file;
        this.parser = parser;
    }

    static List<Entry> read(String file) {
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

    private List<Entry> documents() throws IOException {
        for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
            if (token == JsonToken.START_OBJECT && entries.isEmpty()) {
                while (parser.nextToken() == JsonToken.FIELD_NAME) {
                    entry();
                }
            } else if (token == JsonToken.START_OBJECT) {
                throw error("a second document starts here; keep all settings in one");
            } else if (!token.isScalarValue() || !scalar().isEmpty()) {
                throw error("expected lines of name: value, with a space after the colon");
            }
        }
        return List.copyOf(entries.values());
    }

    private void entry() throws IOException {
        String name = parser.currentName();
        String origin = origin();
        List<String> valid = new ArrayList<>();
        for (Setting<?> setting : Sources.declared()) {
            if (setting.name().equals(name)) {
                Entry earlier = entries.put(name, new Entry(name, value(setting), origin));
                if (earlier != null) {
                    throw new ConfigException(origin + ": " + name + " is already set at " + earlier.origin());
                }
                return;
            }
            valid.add(setting.name());
        }
        throw error(Names.unknown("setting", name, valid));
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
        return new ConfigException(origin() + ": " + message);
    }
}
