package io.respool.command;

import io.respool.resp.Dialect;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.RequestScanner;
import io.respool.resp.Resp;
import org.jspecify.annotations.Nullable;

/**
 * What the proxy knows of the server that it stands in for, and that server's wording of the errors which the proxy
 * gives in its place.
 *
 * @param version the Redis version that it behaves as, such as 70015
 * @param hello its answer to HELLO 3; null while the proxy has not been let in
 * @param valkeyVersion Valkey's own, such as 90102; 0 for Redis
 * @param isReplica whether it was a replica when last asked
 * @param queryBufferBytes the size of command on which it would close a shared connection
 */
public record Server(
        int version,
        @Nullable Reply hello,
        int valkeyVersion,
        boolean isReplica,
        CommandTable commands,
        RequestScanner.Limits limits,
        long queryBufferBytes) {

    public static final int V7 = 70000;
    public static final int V7_2 = 70200;
    public static final int V7_4 = 70400;
    public static final int V8 = 80000;

    /** How Valkey refuses a command for the database that it would use. */
    public static final String DATABASE_DENIED = "NOPERM No permissions to access database";

    private static final int OLDEST_ARGUMENT_LIMIT = 1024 * 1024;
    private static final long DEFAULT_BULK_BYTES = 512L << 20;
    private static final long DEFAULT_QUERY_BUFFER_BYTES = 1L << 30;

    /** What to assume until a server has been heard from. */
    public static Server unknown() {
        RequestScanner.Limits limits =
                new RequestScanner.Limits(OLDEST_ARGUMENT_LIMIT, DEFAULT_BULK_BYTES, Dialect.REDIS);
        return new Server(0, null, 0, false, CommandTable.initial(), limits, DEFAULT_QUERY_BUFFER_BYTES);
    }

    /** With the answers to HELLO 3 and COMMAND. */
    public Server describedBy(Reply newHello, Reply commandOutput) {
        int number = versionOf(newHello);
        int arguments = number >= V7 ? Integer.MAX_VALUE : OLDEST_ARGUMENT_LIMIT;
        CommandTable table = commandOutput.isPassingError() && commands.isComplete()
                ? commands
                : commands.completedBy(number, commandOutput);
        Dialect dialect = Dialect.ofValkey(valkeyVersionOf(newHello));
        RequestScanner.Limits next = new RequestScanner.Limits(arguments, limits.bulkBytes(), dialect);
        return greeted(number, newHello, table, next);
    }

    /** With a newer answer to HELLO 3. */
    public Server greetedBy(Reply newHello) {
        return greeted(version, newHello, commands, limits);
    }

    private Server greeted(int number, Reply newHello, CommandTable table, RequestScanner.Limits next) {
        boolean replica = newHello.fieldText("role").equals("replica");
        return new Server(number, newHello, valkeyVersionOf(newHello), replica, table, next, queryBufferBytes);
    }

    /** With the values of proto-max-bulk-len and client-query-buffer-limit; a negative one is not known. */
    public Server limitedTo(long bulkBytes, long queryBytes) {
        RequestScanner.Limits next = new RequestScanner.Limits(
                limits.arguments(), bulkBytes < 0 ? limits.bulkBytes() : bulkBytes, limits.dialect());
        return new Server(
                version,
                hello,
                valkeyVersion,
                isReplica,
                commands,
                next,
                queryBytes < 0 ? queryBufferBytes : queryBytes);
    }

    public static int versionOf(Reply hello) {
        return valkeyVersionOf(hello) > 0 ? V7_2 + 4 : ownVersion(hello);
    }

    private static int valkeyVersionOf(Reply hello) {
        return hello.fieldText("server").equals("valkey") ? ownVersion(hello) : 0;
    }

    private static int ownVersion(Reply hello) {
        int number = 0;
        for (String part : hello.fieldText("version").split("\\.", 3)) {
            Long value = Resp.integerOrNull(part);
            number = number * 100 + (value == null ? 0 : (int) Math.min(value, 99));
        }
        return number;
    }

    public boolean isValkey() {
        return valkeyVersion > 0;
    }

    public boolean isValkeyAtLeast(int major, int minor) {
        return valkeyVersion >= (major * 100 + minor) * 100;
    }

    /** Whether users can be limited to some databases. A Valkey that poses as Redis shows by a command of that release. */
    public boolean hasRightsByDatabase() {
        return isValkeyAtLeast(9, 1) || commands.has("clusterscan");
    }

    /** Whether the commands queued in a MULTI count against client-query-buffer-limit. */
    public boolean countsQueuedCommands() {
        return version >= V7_4 || isValkey();
    }

    /** Whether an unsubscribe from a client with no subscription is an error. */
    public boolean refusesIdleUnsubscribe() {
        return hello != null && isValkey() && hello.fieldText("version").matches("8\\.0\\.[01]");
    }

    /** Whether a client that has not logged in gets NOAUTH even for an unknown or malformed command. */
    public boolean checksLoginFirst() {
        return isValkeyAtLeast(9, 0);
    }

    public byte[] notInTransaction(Command command) {
        String name = isValkeyAtLeast(9, 0) ? "'" + command.name() + "' " : "";
        return Resp.error("ERR Command " + name + "not allowed inside a transaction");
    }

    public byte[] wrongArity(Command command) {
        return Resp.error("ERR wrong number of arguments for '" + command.name() + "' command");
    }

    public byte[] unknownCommand(Request request) {
        boolean old = version < V7;
        char quote = old ? '`' : '\'';
        StringBuilder arguments = new StringBuilder();
        for (int i = 1; i < request.size() && arguments.length() < 128; i++) {
            String shown = cut(request.text(i), 128 - arguments.length());
            arguments.append(quote).append(shown).append(quote).append(old ? ", " : " ");
        }
        String name = old ? request.text(0) : cut(request.text(0), 128);
        return Resp.error("ERR unknown command " + quote + name + quote + ", with args beginning with: " + arguments);
    }

    /** A command's name as this server shows it: before 7.0, without the subcommand. */
    public String shownName(Command command) {
        int bar = command.name().indexOf('|');
        return version < V7 && bar > 0 ? command.name().substring(0, bar) : command.name();
    }

    /** Turns the refusal that ACL DRYRUN describes into the error that the command itself would have got. */
    public Reply permissionError(String dryRun) {
        if (dryRun.matches("User \\S+ has no permissions to access database .*")) {
            return Reply.error(DATABASE_DENIED);
        }
        String what = dryRun.endsWith(" key") ? "key" : dryRun.endsWith(" channel") ? "channel" : "";
        if (what.isEmpty()) {
            return Reply.error("NOPERM " + dryRun.replaceFirst("^This user", "this user"));
        }
        return Reply.error(
                version >= V7_2
                        ? "NOPERM No permissions to access a " + what
                        : "NOPERM this user has no permissions to access one of the " + what + "s used as arguments");
    }

    private static String cut(String text, int length) {
        return text.substring(0, Math.min(text.length(), length));
    }
}
