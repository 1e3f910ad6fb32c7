package io.respool.proxy;

import com.github.benmanes.caffeine.cache.Cache;
import io.netty.buffer.ByteBuf;
import io.netty.util.concurrent.EventExecutor;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Visits every object of a proxy whose loops stand still, and lists the state that {@link AtRest} does not allow. State
 * is a timer, or a field that can change and is not empty: a true flag, a number other than zero, a collection with an
 * element, an enum, or a reference. So a new field is checked without anyone having thought of it.
 */
final class HeapWalk {
    /** At each tick of its loop, a link notes whether it is idle. */
    private static final Duration TICK = Duration.ofMillis(25);

    /** A lambda or an anonymous class goes by the class that it is written in. */
    private static final ClassValue<String> NAMES = new ClassValue<>() {
        @Override
        protected String computeValue(Class<?> type) {
            return type.getName()
                    .replaceFirst("\\$(\\$Lambda|\\d).*", "")
                    .replaceFirst(".*\\.", "")
                    .replace('$', '.');
        }
    };

    /** By class, since in the simulation all objects have one identity hash, and a single table would be searched whole. */
    private final Map<String, Set<Object>> seen = new HashMap<>();

    private final Queue<Object> unvisited = new ArrayDeque<>();
    private final List<Object> links = new ArrayList<>();
    private final SortedMap<String, String> leftovers = new TreeMap<>();
    private final Queue<Object> behindLeftovers = new ArrayDeque<>();
    private final List<String> report;
    private long ledgerBytes;

    HeapWalk(Object engine, List<EventExecutor> loops) {
        reach(engine);
        loops.forEach(this::visitTimers);
        visitAll();
        if (ledgerBytes != 0) {
            note("the ledger holds, beyond the read cache, bytes:", ledgerBytes);
        }
        report = leftovers.entrySet().stream()
                .map(left -> (left.getKey() + " " + left.getValue()).strip())
                .toList();
        // What a leftover refers to would only lengthen the report, but may be a link.
        while (!behindLeftovers.isEmpty()) {
            reach(behindLeftovers.remove());
            visitAll();
        }
    }

    private void visitAll() {
        for (Object next; (next = unvisited.poll()) != null; ) {
            visit(next);
        }
    }

    /** Each piece of state by its name, with an example of its value. */
    List<String> leftovers() {
        return report;
    }

    /** How much of that time can be skipped now, with no reply from Redis seeming late for it. */
    Duration skippable(Duration wanted) {
        Duration skip = wanted;
        for (Object link : links) {
            if (!Fields.require(link, "state").toString().equals("OPEN")
                    || Fields.call(link, "isIdle").equals(false)) {
                return Duration.ZERO;
            }
            if (Fields.require(Fields.require(link, "progress"), "wasIdle").equals(false)) {
                skip = TICK;
            }
        }
        return skip;
    }

    private void visitTimers(EventExecutor loop) {
        for (Object timer : contents(Fields.read(loop, "scheduledTaskQueue"))) {
            if (!((Future<?>) timer).isDone()) {
                Object task = Fields.require(timer, "task");
                // Loop.after wraps its task.
                Object inner = Fields.of(task).stream()
                        .filter(field -> field.getType() == Runnable.class)
                        .map(field -> Objects.requireNonNull(Fields.read(task, field)))
                        .findFirst()
                        .orElse(task);
                note("timer:" + name(inner.getClass()), "");
                reach(task);
            }
        }
    }

    private void reach(@Nullable Object object) {
        if (object != null
                && !(object instanceof Enum<?> || object instanceof String || object instanceof Number)
                && !AtRest.isOpaque(name(object.getClass()))
                && seen.computeIfAbsent(
                                object.getClass().getName(), type -> Collections.newSetFromMap(new IdentityHashMap<>()))
                        .add(object)) {
            unvisited.add(object);
        }
    }

    private void visit(Object object) {
        if (!object.getClass().getName().startsWith("io.respool.") || object instanceof Object[]) {
            contents(object).forEach(this::reach);
            return;
        }
        if (object.getClass().getName().endsWith(".Link")
                && !Fields.require(object, "state").toString().equals("ENDED")) {
            links.add(object);
        }
        for (Field field : Fields.of(object)) {
            String name = name(field.getDeclaringClass()) + "." + field.getName();
            if (field.getDeclaringClass().getName().startsWith("io.respool.") && !AtRest.isOpaque(name)) {
                Object value = Fields.read(object, field);
                // Where the proxy has no link, it has nothing to kill a ghost with, and nothing that the ghost keeps
                // out.
                if (name.equals("Budget.ghosts")
                        && Fields.require(object, "total").equals(0)) {
                    continue;
                }
                if (!object.getClass().isRecord() && !object.getClass().isSynthetic() && !field.isSynthetic()) {
                    judge(name, value, Modifier.isFinal(field.getModifiers()));
                }
                if (value != null && leftovers.containsKey(name)) {
                    behindLeftovers.add(value);
                } else if (!field.getType().isPrimitive()) {
                    reach(value);
                }
            }
        }
    }

    private void judge(String name, @Nullable Object value, boolean fixed) {
        if (value instanceof Long bytes && (name.equals("Ledger.total") || name.equals("Subledger.unposted"))) {
            ledgerBytes += bytes;
        } else if (value != null && name.equals("ReadCache.account")) {
            ledgerBytes -= (Long) Fields.require(value, "held");
        } else if (name.equals("Loop.tickers")) {
            contents(value).forEach(ticker -> note("ticker:" + name(ticker.getClass()), ""));
        } else if (value instanceof AtomicBoolean flag) {
            judge(name, flag.get(), false);
        } else if (value instanceof Optional<?> optional) {
            judge(name, optional.orElse(null), fixed);
        } else if (value instanceof AtomicReference<?> reference) {
            judge(name, reference.get(), false);
        } else if (value instanceof Number number) {
            // A time ends by passing.
            boolean changes = !fixed || value.getClass().getPackageName().endsWith(".atomic");
            if (changes && number.doubleValue() != 0 && !name.endsWith("Nanos")) {
                note(name, value);
            }
        } else if (value instanceof Collection<?> || value instanceof Map<?, ?> || value instanceof Cache<?, ?>) {
            String type = value.getClass().getName();
            boolean changes = !fixed || !(type.contains("Immutable") || type.contains("Unmodifiable"));
            if (changes && !contents(value).isEmpty()) {
                note(name, "holds " + name(contents(value).get(0).getClass()));
            }
        } else if (value instanceof ByteBuf) {
            note(name, "a buffer");
        } else if (!fixed && value instanceof Enum<?> constant) {
            note(name + "=" + constant.name(), "");
        } else if (!fixed && value != null && !value.equals(false) && !value.equals("")) {
            note(name, value instanceof String || value instanceof Boolean ? value : name(value.getClass()));
        }
    }

    private void note(String state, Object value) {
        if (!AtRest.allows(state)) {
            leftovers.put(state, value.toString());
        }
    }

    /** What one of a library's containers holds. */
    private static List<Object> contents(@Nullable Object container) {
        Stream<?> all;
        if (container instanceof Collection<?> collection) {
            all = Arrays.stream(collection.toArray());
        } else if (container instanceof Map<?, ?> map) {
            all = Stream.concat(
                    Arrays.stream(map.keySet().toArray()),
                    Arrays.stream(map.values().toArray()));
        } else if (container instanceof Cache<?, ?> cache) {
            return contents(cache.asMap());
        } else if (container instanceof Object[] array) {
            all = Arrays.stream(array);
        } else if (container instanceof AtomicReferenceArray<?> array) {
            all = IntStream.range(0, array.length()).mapToObj(array::get);
        } else if (container instanceof AtomicReference<?> reference) {
            all = Stream.ofNullable(reference.get());
        } else {
            all = container instanceof Optional<?> optional ? optional.stream() : Stream.empty();
        }
        return all.filter(Objects::nonNull).map(Object.class::cast).toList();
    }

    private static String name(Class<?> type) {
        return NAMES.get(type);
    }
}
