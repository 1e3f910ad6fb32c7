package io.respool.clients;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class RedisPyTest extends LibraryTest {
    @Test
    void passesItsTests() throws Exception {
        assertThat(run("python", Programs.PYTHON, "-B", "test_redis_py.py")).containsPattern("Ran [1-9]\\d* tests");
    }
}
