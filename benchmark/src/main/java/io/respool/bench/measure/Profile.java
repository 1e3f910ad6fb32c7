package io.respool.bench.measure;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Sampled stacks, added up over the windows of one load. */
public final class Profile {
    /** What is sampled. */
    public enum Event {
        CPU("event=cpu,interval=1ms", "ns"),
        ALLOC("event=alloc,alloc=16k", "bytes allocated");

        final String options;
        private final String unit;

        Event(String options, String unit) {
            this.options = options;
            this.unit = unit;
        }

        public String unit() {
            return unit;
        }
    }

    private final Event event;
    private final Map<String, Long> stacks = new HashMap<>();
    private double requests;

    public Profile(Event event) {
        this.event = event;
    }

    public Event event() {
        return event;
    }

    /** Adds a line of the collapsed format: frames from the root, joined by semicolons, then a space and a weight. */
    void addStack(String line) {
        int space = line.lastIndexOf(' ');
        stacks.merge(line.substring(0, space), Long.parseLong(line.substring(space + 1)), Long::sum);
    }

    void addRequests(double count) {
        requests += count;
    }

    public double perRequest() {
        return (double) stacks.values().stream().mapToLong(Long::longValue).sum() / requests;
    }

    /** The heaviest leaves, with their weights per request. An allocation's leaf is its class and who made it. */
    public List<Map.Entry<String, Double>> top(int rows) {
        return stacks.entrySet().stream()
                .collect(Collectors.toMap(
                        stack -> leaf(stack.getKey()), stack -> (double) stack.getValue() / requests, Double::sum))
                .entrySet()
                .stream()
                .sorted(Map.Entry.<String, Double>comparingByValue().reversed())
                .limit(rows)
                .toList();
    }

    /** Every stack in the collapsed format, which flame graph tools read. */
    public List<String> collapsed() {
        return stacks.entrySet().stream()
                .map(stack -> stack.getKey() + " " + stack.getValue())
                .sorted()
                .toList();
    }

    private String leaf(String stack) {
        List<String> frames = List.of(stack.split(";", -1));
        int depth = event == Event.ALLOC ? 3 : 1;
        return String.join(" > ", frames.subList(Math.max(0, frames.size() - depth), frames.size()));
    }
}
