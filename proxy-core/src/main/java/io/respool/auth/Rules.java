package io.respool.auth;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.resp.Glob;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import java.util.List;
import java.util.Optional;

/**
 * A user's rules as Redis 6 applies them. That version has no ACL DRYRUN, so for a user who may not run MULTI either,
 * nothing can make Redis judge a command without running it.
 */
record Rules(UserRecord user) {
    private static final int CATEGORIES = 6;

    /** The error that Redis would give, if any, for the command that this entry of COMMAND INFO describes. */
    Optional<Reply> refusal(Command command, Request request, Reply info) {
        String name = request.keyword(0);
        if (!allowsCommand(request, texts(info.elements().get(CATEGORIES)))) {
            return denied("run the '" + name + "' command or its subcommand");
        }
        if (!matchAll("keys", Keys.of(command, request))) {
            return denied("access one of the keys used as arguments");
        }
        boolean channelsAllowed = switch (name) {
            case "publish" -> user.allowsAllChannels() || matchAll("channels", List.of(request.get(1)));
            case "subscribe" -> user.allowsAllChannels() || matchAll("channels", request.arguments(1));
            case "psubscribe" ->
                user.allowsAllChannels() || user.list("channels").containsAll(request.arguments(1));
            default -> true;
        };
        return channelsAllowed ? Optional.empty() : denied("access one of the channels used as arguments");
    }

    /** The last rule that covers the command decides. */
    private boolean allowsCommand(Request request, List<String> categories) {
        String name = request.keyword(0);
        boolean allowed = false;
        for (String rule : user.reply().fieldText("commands").split(" ", -1)) {
            String subject = rule.isEmpty() ? "" : rule.substring(1);
            if (subject.equals("@all")
                    || categories.contains(subject)
                    || subject.equals(name)
                    || (request.size() > 1 && subject.equalsIgnoreCase(name + "|" + request.get(1)))) {
                allowed = rule.startsWith("+");
            }
        }
        return allowed;
    }

    private boolean matchAll(String field, List<String> names) {
        List<String> patterns = user.list(field);
        return user.list("flags").contains("all" + field)
                || names.stream().allMatch(name -> patterns.stream().anyMatch(pattern -> Glob.matches(pattern, name)));
    }

    private static List<String> texts(Reply aggregate) {
        return aggregate.elements().stream().map(Reply::text).toList();
    }

    private static Optional<Reply> denied(String what) {
        return Optional.of(Reply.error("NOPERM this user has no permissions to " + what));
    }
}
