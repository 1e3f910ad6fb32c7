package io.respool.feature;

import io.respool.command.Command;
import io.respool.resp.Request;

/** A command as a client sent it, with the table's entry for its name. */
public record Statement(Command command, Request request) {}
