package io.respool.clients;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class BullMqTest extends LibraryTest {
    @Test
    void passesItsTests() throws Exception {
        Programs.installNodePackages();
        assertThat(run("node", "node", "--test-reporter=tap", "bullmq.test.js")).containsPattern("# pass [1-9]");
    }
}
