package io.respool.config;

/** A password or token that does not print. */
public record Secret(String value) {
    @Override
    public String toString() {
        return "***";
    }
}
