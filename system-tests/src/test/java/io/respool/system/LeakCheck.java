package io.respool.system;

import io.netty.util.LeakPresenceDetector;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Fails any test class that leaves a Netty buffer unreleased. To see where it was allocated, run with
 * {@code -Dio.netty.util.LeakPresenceDetector.trackCreationStack=true}.
 */
public final class LeakCheck implements AfterAllCallback {
    @Override
    public void afterAll(ExtensionContext context) {
        // A nested class ends while the proxy of the class around it may still be running.
        if (context.getRequiredTestClass().getEnclosingClass() == null) {
            // The store is closed after the class's @AutoClose fields. Until then a shared proxy may have bytes in
            // flight.
            AutoCloseable check = LeakPresenceDetector::check;
            context.getStore(ExtensionContext.Namespace.create(LeakCheck.class)).put("check", check);
        }
    }
}
