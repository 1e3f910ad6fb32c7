package io.respool.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;

/** A password or token that does not print. */
public record Secret(String value) {
    private static final long MAX_FILE_BYTES = 64 * 1024;

    /**
     * Reads the file that a setting names, less a byte order mark and a final line end. An empty file is what a failed
     * write leaves.
     */
    static Secret read(String setting, Path file) {
        try {
            if (Files.notExists(file)) {
                throw new ConfigException(setting + ": cannot read " + file + ": there is no such file");
            }
            if (!Files.isRegularFile(file) || Files.size(file) > MAX_FILE_BYTES) {
                throw new ConfigException(setting + ": cannot read " + file + ": expected a file of at most 64kb");
            }
            String value = Files.readString(file, UTF_8).replaceAll("\\A\\uFEFF|\\r?\\n\\z", "");
            if (value.isEmpty()) {
                throw new ConfigException(setting + ": " + file + " is empty");
            }
            return new Secret(value);
        } catch (CharacterCodingException e) {
            throw new ConfigException(setting + ": " + file + " is not UTF-8 text", e);
        } catch (IOException e) {
            throw new ConfigException(setting + ": cannot read " + file, e);
        }
    }

    @Override
    public String toString() {
        return "***";
    }
}
