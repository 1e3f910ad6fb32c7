package io.respool.testkit;

import static io.respool.testkit.Quirk.info;
import static io.respool.testkit.Quirk.named;
import static io.respool.testkit.Quirk.refusing;
import static io.respool.testkit.Quirk.rewriting;
import static io.respool.testkit.Quirk.version;
import static io.respool.testkit.Quirk.without;

import java.util.List;

/**
 * Hosted services and other servers, as far as their documents and sources say how they differ from Redis. Each is
 * played by an {@link Imitation} before a real local Redis; the services themselves are never contacted.
 */
public enum Provider {
    AIVEN,
    MEMORYSTORE,
    ELASTICACHE,
    ELASTICACHE_SERVERLESS,
    UPSTASH,
    /** Redis Cloud, Redis Enterprise and Azure Managed Redis from 7.4 on. */
    REDIS_ENTERPRISE,
    /** The same before 7.2, and so without RESP3. */
    REDIS_ENTERPRISE_6,
    ALIBABA_PROXY,
    AZURE_CACHE,
    /** From 1.22 on. */
    DRAGONFLY,
    /** Without a password. */
    GARNET,
    /** No provider, but all their removals at once. */
    BAREST;

    private static final String ADMIN = "bgrewriteaof bgsave debug migrate replicaof save slaveof shutdown";
    private static final String TRACKING = "client|tracking client|caching client|trackinginfo client|getredir";

    public List<Quirk> quirks() {
        return switch (this) {
            case AIVEN -> List.of(without(ADMIN + " acl cluster command config failover lastsave monitor"));
            case MEMORYSTORE -> List.of(without(ADMIN + " acl client command config"));
            case ELASTICACHE ->
                List.of(without(ADMIN + " config psync sync acl|setuser acl|deluser acl|load acl|save"));
            case ELASTICACHE_SERVERLESS ->
                List.of(
                        without(ADMIN + " config psync sync"),
                        refusing(command -> command.size() > 3999, "ERR too many arguments"));
            case UPSTASH -> List.of(without(ADMIN + " " + TRACKING));
            case REDIS_ENTERPRISE ->
                List.of(
                        without(ADMIN
                                + " reset role swapdb client|no-evict client|pause client|unpause client|getredir"),
                        info(text -> text.replace(
                                "connected_slaves:0\r\n",
                                "connected_slaves:1\r\nslave0:ip=0.0.0.0,port=0,state=online,offset=0,lag=0\r\n")));
            case REDIS_ENTERPRISE_6 ->
                List.of(
                        without(ADMIN + " reset role swapdb " + TRACKING),
                        refusing(
                                named("hello", 2, 7)
                                        .and(command -> command.get(1).equals("3")),
                                "NOPROTO unsupported protocol version"));
            case ALIBABA_PROXY -> List.of(without(ADMIN + " hello " + TRACKING));
            case AZURE_CACHE ->
                List.of(
                        without(ADMIN
                                + " acl config reset lmove blmove lmpop zmpop blmpop bzmpop ssubscribe sunsubscribe"
                                + " client|info client|no-evict client|trackinginfo client|unpause"),
                        refusing(named("hello", 1, 1), "ERR wrong number of arguments for 'hello' command"),
                        version("6.0.14"));
            case DRAGONFLY ->
                List.of(
                        Quirk.keepingAbortedQueue(),
                        rewriting(
                                named("auth", 2, 3),
                                command -> RespClient.encode(command.toArray()) + Imitation.unanswered("SELECT", 0)),
                        rewriting(named("hello", 1, 1), command -> RespClient.encode("HELLO", 2)),
                        info(text -> text.replaceFirst("master_repl_offset:\\d+\r\n", "")));
            case GARNET ->
                List.of(
                        without(TRACKING + " acl|dryrun acl|getuser"),
                        rewriting(named("exec", 2, 9), command -> RespClient.encode("EXEC")),
                        refusing(named("auth", 2, 3), "ERR this server does not accept passwords"));
            case BAREST -> List.of(without(ADMIN + " acl client command config hello monitor reset"));
        };
    }
}
