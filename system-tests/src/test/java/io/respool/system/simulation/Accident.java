package io.respool.system.simulation;

import io.respool.system.simulation.Deployment.Topology;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** Something that happens for a while. Those of one series follow one another, and the series overlap. */
enum Accident {
    LINK_CUT(Series.NETWORK, pool -> pool.network.cut()),
    SUBSCRIBERS_MOVE_DISTURBED(Series.NETWORK, pool -> pool.messages.disturbMove()),
    LINK_SILENT(Series.NETWORK, pool -> pool.network.silence()),
    POP_UNANSWERED(Series.NETWORK, pool -> pool.network.silenceUnderPop(), Topology.STANDALONE),
    OTHER_SERVER_REACHED(Series.NETWORK, pool -> pool.network.reachOtherServer(), Topology.STANDALONE),

    REDIS_STOPPED(Series.REDIS, pool -> pool.redis.freeze()),
    REDIS_RESTARTED(Series.REDIS, pool -> pool.redis.restart()),
    CONNECTIONS_KILLED(Series.REDIS, pool -> pool.redis.killConnections()),
    REDIS_PAUSED(Series.REDIS, pool -> pool.redis.pause()),
    WRITES_PAUSED(Series.REDIS, pool -> pool.redis.pauseWrites()),
    WRITES_PAUSED_THROUGH_PROXY(Series.REDIS, pool -> pool.redis.pauseWritesThroughProxy(), Topology.STANDALONE),
    REDIS_BUSY(Series.REDIS, pool -> pool.redis.runLongScript()),
    REDIS_FULL(Series.REDIS, pool -> pool.redis.fillMemory()),
    REDIS_DEMOTED(Series.REDIS, pool -> pool.redis.demote(), Topology.STANDALONE),
    CACHE_RIGHT_WITHDRAWN(Series.REDIS, pool -> pool.cache.withdrawRight(), Topology.STANDALONE),
    OVERSIZED_MESSAGE(Series.REDIS, pool -> pool.messages.publishOversized(), Topology.STANDALONE),
    OTHER_DATABASE_CHANGED(
            Series.REDIS, pool -> pool.redis.changeOtherDatabase(), Topology.STANDALONE, Topology.SENTINEL),

    DATABASES_SWAPPED_THROUGH_PROXY(
            Series.REDIS, pool -> pool.redis.swapThroughProxy(), Topology.STANDALONE, Topology.SENTINEL),
    PRIMARY_LOST(Series.REDIS, pool -> pool.topology.losePrimary(), Topology.SENTINEL, Topology.CLUSTER),
    PLANNED_FAILOVER(Series.REDIS, pool -> pool.topology.failOver(), Topology.CLUSTER),
    SLOT_MOVED(Series.REDIS, pool -> pool.topology.moveSlot(), Topology.CLUSTER),

    PLACES_TAKEN(Series.REDIS, pool -> pool.access.fillPlaces(), Topology.STANDALONE),
    PASSWORD_ROTATED(Series.REDIS, pool -> pool.access.rotatePassword()),
    PASSWORD_REQUIRED(Series.REDIS, pool -> pool.access.requirePassword(), Topology.STANDALONE),
    PROXY_USER_DISABLED(Series.REDIS, pool -> pool.access.disableProxyUser(), Topology.STANDALONE),
    ADDRESS_CHANGED(Series.REDIS, pool -> pool.access.changeAddress(), Topology.STANDALONE, Topology.CLUSTER),
    LIMIT_LOWERED(Series.OPERATOR, pool -> pool.access.lowerLimit()),
    USERS_SLOWED(Series.OPERATOR, pool -> pool.access.slowUsers()),

    LARGE_REPLY(Series.NETWORK, pool -> new ClientAccidents(pool).askForLargeReply()),
    LARGE_REQUESTS(Series.NETWORK, pool -> new ClientAccidents(pool).sendLargeRequests()),
    FLOOD(Series.NETWORK, pool -> new ClientAccidents(pool).flood()),

    POOL_PAUSED(Series.OPERATOR, pool -> pool.operator.pause()),
    POOL_RELOADED(Series.OPERATOR, pool -> pool.operator.reload()),
    CACHE_TURNED_OFF(Series.OPERATOR, pool -> pool.cache.turnOff()),
    POOL_RENAMED(Series.OPERATOR, pool -> pool.operator.rename()),
    POOL_REMOVED(Series.OPERATOR, pool -> pool.operator.remove()),
    POOL_WATCHED(Series.OPERATOR, pool -> pool.operator.watch());

    /** Those in which the proxy holds requests. */
    static final Set<Accident> HOLDING = Set.of(POOL_PAUSED, REDIS_RESTARTED, WRITES_PAUSED_THROUGH_PROXY);

    enum Series {
        NETWORK,
        REDIS,
        OPERATOR
    }

    final Series series;

    @SuppressWarnings("ImmutableEnumChecker") // It holds no state.
    private final Consumer<PoolRun> steps;

    @SuppressWarnings("ImmutableEnumChecker")
    private final List<Topology> only;

    /** @param only the topologies that it can strike; none for all */
    Accident(Series series, Consumer<PoolRun> steps, Topology... only) {
        this.series = series;
        this.steps = steps;
        this.only = List.of(only);
    }

    boolean fits(Topology topology) {
        return only.isEmpty() || only.contains(topology);
    }

    /** Makes it happen, and returns when it is over. */
    void strike(PoolRun pool) {
        steps.accept(pool);
    }
}
