package io.respool.auth;

import io.respool.config.Settings;
import io.respool.link.Credentials;
import java.util.concurrent.atomic.AtomicInteger;

/** Makes a login that no Redis has verified. */
public final class TestLogins {
    private TestLogins() {}

    public static Login unrestricted() {
        Credentials user = new Credentials("app", "secret");
        user.setUnrestricted(true);
        return new Login(user.key(), user, null, new Quota("app", Settings.defaults(), 0), new AtomicInteger(), 0);
    }
}
