package io.respool.config;

/** The part of Redis's maxclients that optional connections leave free: a count, or a percentage. */
public record Margin(int amount, boolean isPercentage) {
    static Margin parse(String text) {
        if (!text.matches("\\d{1,9}|(\\d{1,2}|100) ?%")) {
            throw new ConfigException("expected a number of connections or a percentage, such as 5 or 10%");
        }
        return new Margin(Integer.parseInt(text.replaceAll("[ %]", "")), text.endsWith("%"));
    }

    /** The number of connections to leave free on a server with that limit. A percentage is rounded up. */
    public int of(int maxClients) {
        return isPercentage ? (int) (((long) maxClients * amount + 99) / 100) : amount;
    }
}
