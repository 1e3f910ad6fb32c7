package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** This class fails as a whole if {@link LeakCheck} counts before a shared fixture has been closed. */
class LeakCheckTest {
    @AutoClose("release")
    private static ByteBuf shared;

    @Test
    void aBufferThatASharedFixtureStillUsesIsNoLeak() {
        shared = ByteBufAllocator.DEFAULT.directBuffer(16);
        assertThat(shared.refCnt()).isEqualTo(1);
    }
}
