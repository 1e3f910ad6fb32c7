package io.respool.system.faults.history;

import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Who a client is, and the keys that it shares with the others of its group.
 *
 * @param oracle what Redis directly answers such a client for each of the fixed commands
 */
public record Role(Login login, int db, int protocol, int group, Map<List<String>, String> oracle) {
    public static final int GROUPS = 3;

    /** Its clients of RESP2, which are those with even numbers, log in as old libraries do. */
    public static final int GROUP_WITHOUT_HELLO = 1;

    static final String FORBIDDEN_KEY = "closed";
    static final List<String> WHICH_DATABASE = List.of("GET", "open:database");
    static final List<String> WHICH_PROTOCOL = List.of("HGETALL", "open:hash");
    static final List<String> TRESPASS = List.of("RPUSH", FORBIDDEN_KEY, "token");

    enum Login {
        FULL,
        LIMITED,
        NONE
    }

    /** The role of the client with that number: the first 12 between them have every login, protocol and group. */
    static Role of(int number, Servers site) {
        Login login = number % 12 == 11 ? Login.NONE : number % 4 < 2 ? Login.FULL : Login.LIMITED;
        int group = number % GROUPS;
        Role role = login == Login.NONE
                ? new Role(login, 0, 2, group, Map.of())
                : new Role(login, group % site.databases(), 2 + number % 2, group, Map.of());
        List<List<String>> fixed = login == Login.FULL
                ? List.of(WHICH_DATABASE, WHICH_PROTOCOL)
                : List.of(WHICH_DATABASE, WHICH_PROTOCOL, TRESPASS);
        Map<List<String>, String> oracle =
                fixed.stream().collect(Collectors.toMap(command -> command, command -> role.ask(site, command)));
        return new Role(login, role.db, role.protocol, group, oracle);
    }

    private String ask(Servers site, List<String> command) {
        try (RespClient direct = site.connectTo(command.get(1))) {
            greeting().forEach(step -> direct.ok(step.toArray()));
            return direct.call(command.toArray()).raw();
        }
    }

    /** The commands that a connection starts with. */
    List<List<String>> greeting() {
        List<List<String>> commands = new ArrayList<>();
        if (login != Login.NONE) {
            boolean full = login == Login.FULL;
            String user = full ? "default" : Servers.LIMITED_USER;
            String password = full ? Servers.PASSWORD : Servers.LIMITED_PASSWORD;
            commands.add(
                    protocol == 2 && group == GROUP_WITHOUT_HELLO
                            ? List.of("AUTH", user, password)
                            : List.of("HELLO", "" + protocol, "AUTH", user, password));
            commands.add(List.of("SELECT", "" + db));
        }
        return commands;
    }

    /** The group's key for a purpose. A group's keys share a slot. */
    public static String key(int group, String purpose) {
        return "open:{" + group + "}:" + purpose;
    }

    String key(String purpose) {
        return key(group, purpose);
    }

    String place(String key) {
        return db + "/" + key;
    }
}
