package io.respool.command;

import io.respool.resp.Reply;
import java.util.Map;

/**
 * What a server says of its commands.
 *
 * @param commands its answer to COMMAND, which may be an error
 * @param allowed its answer to COMMAND INFO for each name in the allow setting. Redis lists a renamed command under its
 *     old name, but finds it by the new one, which shows what that name stands for.
 */
public record Listing(Reply commands, Map<String, Reply> allowed) {}
