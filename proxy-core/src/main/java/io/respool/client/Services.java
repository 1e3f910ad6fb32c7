package io.respool.client;

import io.respool.auth.Logins;
import io.respool.auth.Rights;
import io.respool.push.Hub;
import io.respool.route.Router;
import io.respool.upstream.Upstreams;

/** What every worker's clients use. Each part is thread-safe. */
public record Services(Upstreams upstreams, Router router, Logins logins, Rights rights, Hub hub, Roster roster) {}
