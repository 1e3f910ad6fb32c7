/** What clients are shown of the deployment: one standalone server, a cluster of one node, or a Sentinel and its primary. */
@NullMarked
package io.respool.present;

import org.jspecify.annotations.NullMarked;
