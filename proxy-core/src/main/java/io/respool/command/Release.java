package io.respool.command;

import io.respool.resp.Dialect;
import io.respool.resp.Reply;
import io.respool.resp.Resp;

/**
 * The release that a server says it is, and the small ways in which releases differ in what they answer. The proxy
 * follows these when it answers in the server's place. This is the only class that compares versions: what a server can
 * do is in {@link Capabilities}.
 *
 * @param redis the Redis version that it behaves as, such as 70015; 0 until a server has been heard from
 * @param valkey Valkey's own, such as 90102; 0 for any other server
 */
public record Release(int redis, int valkey) {
    public static final Release UNKNOWN = new Release(0, 0);

    private static final int VALKEY_AS_REDIS = 70204;

    /** The release named in an answer to HELLO. */
    public static Release of(Reply hello) {
        String[] parts = hello.fieldText("version").split("\\.", 3);
        int number = 0;
        for (int i = 0; i < 3; i++) {
            Long value = i < parts.length ? Resp.integerOrNull(parts[i]) : null;
            number = number * 100 + (value == null ? 0 : (int) Math.min(value, 99));
        }
        return hello.fieldText("server").equals("valkey")
                ? new Release(VALKEY_AS_REDIS, number)
                : new Release(number, 0);
    }

    public boolean isKnown() {
        return redis > 0;
    }

    /** Whether it has users and AUTH with a user's name, on which shared connections depend. */
    public boolean isSupported() {
        return since(6, 0);
    }

    Dialect dialect() {
        return Dialect.ofValkey(valkey);
    }

    int mostArguments() {
        return since(7, 0) ? Integer.MAX_VALUE : 1024 * 1024;
    }

    /** Whether subcommands are commands in their own right, with their own names in errors and in COMMAND. */
    public boolean hasSubcommands() {
        return since(7, 0);
    }

    /** Whether it has SSUBSCRIBE, and so names it in the error for a command that a subscriber may not send. */
    public boolean hasShardChannels() {
        return since(7, 0);
    }

    /** Whether it finds a connection's pattern in constant time, where older ones search a list. */
    public boolean hashesPatterns() {
        return since(7, 2);
    }

    /** Whether it has LMPOP and ZMPOP, which try several keys at once. */
    public boolean popsFromSeveralKeys() {
        return since(7, 0);
    }

    /** Whether a blocked command that is woken runs again in full, on all its keys and with its ordinary errors. */
    public boolean rerunsWokenCommands() {
        return since(7, 2);
    }

    /** Whether HELLO checks all its options before it applies any, and shows {@code <proto>} in its NOAUTH. */
    public boolean checksHelloOptionsFirst() {
        return since(7, 2);
    }

    public boolean resetsNoEvict() {
        return since(7, 2);
    }

    /** Whether a tracking client's script has the keys that it reads tracked, rather than those that it declares. */
    public boolean tracksScriptReads() {
        return since(7, 2);
    }

    /** Whether a refusal for a key or a channel starts with "No permissions". */
    boolean hasShortPermissionErrors() {
        return since(7, 2);
    }

    /** Whether the commands queued in a MULTI count against client-query-buffer-limit. */
    public boolean countsQueuedCommands() {
        return since(7, 4) || valkey > 0;
    }

    /** Whether an unsubscribe from a client with no subscription is an error. */
    public boolean refusesIdleUnsubscribe() {
        return valkey == 80000 || valkey == 80001;
    }

    /** Whether a client that has not logged in gets NOAUTH even for an unknown or malformed command. */
    public boolean checksLoginFirst() {
        return valkeySince(9, 0);
    }

    /** Whether WATCH and MULTI doom the transaction that they are sent in. */
    boolean refusesWatchInTransactions() {
        return valkeySince(8, 0);
    }

    boolean namesCommandsRefusedInTransactions() {
        return valkeySince(9, 0);
    }

    boolean hasRightsByDatabase() {
        return valkeySince(9, 1);
    }

    /** Whether CLIENT LIST takes the filters of CLIENT KILL, and ID takes several ids. */
    public boolean filtersClientList() {
        return valkeySince(8, 1);
    }

    /** Whether CLIENT KILL has the filters by name, flags, library and database, and their NOT- forms. */
    public boolean hasExtendedClientFilters() {
        return valkeySince(9, 0);
    }

    public boolean filtersClientsByAge() {
        return since(7, 4) || valkey > 0;
    }

    /** Whether CLIENT KILL ID has an error of its own for an id that is not positive. */
    public boolean checksClientIds() {
        return since(7, 0);
    }

    /** Whether a client's qbuf includes the command that it is running. */
    public boolean countsRunningCommand() {
        return valkey == 0;
    }

    /** Whether a line of CLIENT LIST has that field. */
    public boolean showsClientField(String name) {
        return switch (name) {
            case "laddr", "redir" -> since(6, 2);
            case "ssub", "multi-mem", "rbs", "rbp", "resp" -> since(7, 0);
            case "lib-name", "lib-ver" -> since(7, 2);
            case "watch" -> since(7, 4) || valkey > 0;
            case "io-thread" -> since(8, 0);
            case "tot-net-in", "tot-net-out", "tot-cmds" -> valkey > 0;
            case "capa" -> valkeySince(8, 1);
            default -> true;
        };
    }

    private boolean since(int major, int minor) {
        return redis >= (major * 100 + minor) * 100;
    }

    private boolean valkeySince(int major, int minor) {
        return valkey >= (major * 100 + minor) * 100;
    }
}
