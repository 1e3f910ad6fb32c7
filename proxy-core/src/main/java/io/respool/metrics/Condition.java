package io.respool.metrics;

/**
 * What is known to be wrong with one Redis node, beyond whether it is connected.
 *
 * @param silentMillis for how long a reply has been due with no byte moving
 * @param refusal the code of an error that the server's state has lately caused, such as OOM or BUSY; else empty
 * @param loginRefused whether the latest connect failed because Redis refused the proxy's own login
 * @param shortage which needed connection cannot be had, and why; else empty
 */
public record Condition(long silentMillis, String refusal, boolean loginRefused, String shortage) {}
