/** The admin HTTP endpoint and the dashboard. */
@NullMarked
package io.respool.server.admin;

import org.jspecify.annotations.NullMarked;
