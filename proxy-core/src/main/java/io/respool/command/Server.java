package io.respool.command;

import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.RequestScanner;
import io.respool.resp.Resp;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * What the proxy knows of the server that it stands in for, and that server's wording of the errors which the proxy
 * gives in its place.
 *
 * @param hello its answer to HELLO, or one made from its INFO if it has no HELLO; null while the proxy has not been let in
 * @param capabilities those of the primary that was asked last
 * @param queryBufferBytes the size of command on which it would close a shared connection
 */
public record Server(
        Release release,
        @Nullable Reply hello,
        Capabilities capabilities,
        CommandTable commands,
        RequestScanner.Limits limits,
        long queryBufferBytes,
        boolean isReplica) {

    /** How Valkey refuses a command for the database that it would use. */
    public static final String DATABASE_DENIED = "NOPERM No permissions to access database";

    /** Redis's default proto-max-bulk-len. */
    public static final long DEFAULT_BULK_BYTES = 512L << 20;

    private static final long DEFAULT_QUERY_BUFFER_BYTES = 1L << 30;

    /** What to assume until a server has been heard from. */
    public static Server unknown() {
        return of(null, Capabilities.UNKNOWN, CommandTable.initial(), -1, -1);
    }

    private static Server of(
            @Nullable Reply hello, Capabilities capabilities, CommandTable commands, long bulkBytes, long queryBytes) {
        Release release = hello == null ? Release.UNKNOWN : Release.of(hello);
        RequestScanner.Limits limits = new RequestScanner.Limits(
                release.mostArguments(), bulkBytes < 0 ? DEFAULT_BULK_BYTES : bulkBytes, release.dialect());
        return new Server(
                release,
                hello,
                capabilities,
                commands,
                limits,
                queryBytes < 0 ? DEFAULT_QUERY_BUFFER_BYTES : queryBytes,
                hello != null && hello.fieldText("role").equals("replica"));
    }

    /** With the answers to HELLO and COMMAND. */
    public Server describedBy(Reply newHello, Listing listing) {
        CommandTable table = listing.commands().isPassingError() && commands.isComplete()
                ? commands
                : commands.completedBy(Release.of(newHello), capabilities, listing);
        return of(newHello, capabilities, table, limits.bulkBytes(), queryBufferBytes);
    }

    /** With a newer answer to HELLO. */
    public Server greetedBy(Reply newHello) {
        return of(newHello, capabilities, commands, limits.bulkBytes(), queryBufferBytes);
    }

    public Server capableOf(Capabilities found) {
        return of(hello, found, commands, limits.bulkBytes(), queryBufferBytes);
    }

    /** With the longest argument and the longest request that it takes; for a negative one, Redis's default. */
    public Server limitedTo(long bulkBytes, long queryBytes) {
        return of(hello, capabilities, commands, bulkBytes, queryBytes);
    }

    /** Whether users can be limited to some databases. A Valkey that poses as Redis shows by a command of that release. */
    public boolean hasRightsByDatabase() {
        return release.hasRightsByDatabase() || commands.lists("clusterscan");
    }

    public byte[] notInTransaction(Command command) {
        String name = release.namesCommandsRefusedInTransactions() ? "'" + command.name() + "' " : "";
        return Resp.error("ERR Command " + name + "not allowed inside a transaction");
    }

    public byte[] wrongArity(Command command) {
        return Resp.error("ERR wrong number of arguments for '" + command.name() + "' command");
    }

    /** The error for a command or subcommand that it does not have. */
    public byte[] notFound(Command command, Request request) {
        if (!command.name().contains("|")) {
            return unknownCommand(request);
        }
        String words =
                release.hasSubcommands() ? "unknown subcommand" : "Unknown subcommand or wrong number of arguments for";
        return Resp.error("ERR %s '%s'. Try %s HELP."
                .formatted(words, cut(request.text(1), 128), request.keyword(0).toUpperCase(Locale.ROOT)));
    }

    public byte[] unknownCommand(Request request) {
        boolean old = !release.hasSubcommands();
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
        return !release.hasSubcommands() && bar > 0 ? command.name().substring(0, bar) : command.name();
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
                release.hasShortPermissionErrors()
                        ? "NOPERM No permissions to access a " + what
                        : "NOPERM this user has no permissions to access one of the " + what + "s used as arguments");
    }

    private static String cut(String text, int length) {
        return text.substring(0, Math.min(text.length(), length));
    }
}
