package io.respool.clients;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class BullMqTest extends LibraryTest {
    @Test
    void passesItsTests() throws Exception {
        run("node", "npm", "ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund");
        assertThat(run("node", "node", "--test-reporter=tap", "bullmq.test.js")).containsPattern("# pass [1-9]");
    }
}
