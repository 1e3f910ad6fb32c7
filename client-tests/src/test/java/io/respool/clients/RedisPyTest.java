package io.respool.clients;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class RedisPyTest extends LibraryTest {
    /** Debian's python3-redis is seen by Debian's interpreter, whatever is first on PATH. */
    @Test
    void passesItsTests() throws Exception {
        assertThat(run("python", "/usr/bin/python3", "-B", "test_redis_py.py")).containsPattern("Ran [1-9]\\d* tests");
    }
}
