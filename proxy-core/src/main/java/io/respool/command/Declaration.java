package io.respool.command;

/**
 * A feature's claim on a command.
 *
 * @param name in lower case, as in {@code watch} or {@code client|id}; {@code cluster|*} claims every subcommand that the table has
 * @param served true if the feature serves it; false if it is forwarded, and the feature only has to see it
 * @param ownArity for a command that exists whether or not the server has it, its arity as COMMAND gives it; otherwise 0
 */
public record Declaration(String name, boolean served, int ownArity) {}
