package io.respool.pubsub;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.command.ScriptText;
import io.respool.route.Slots;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TopicTest {
    @ParameterizedTest
    @CsvSource({
        "CHANNEL, __keyevent@0__:expired, true",
        "CHANNEL, __subkeyspace@0__:h, true",
        "CHANNEL, __subkeyspaceitem@0__:h, true",
        "CHANNEL, __subkeys, false",
        "CHANNEL, news, false",
        "SHARD, __keyevent@0__:expired, false",
        "PATTERN, *, true",
        "PATTERN, __key*__:*, true",
        "PATTERN, __subkeyevent*, true",
        "PATTERN, __sub, false",
        "PATTERN, news*, false"
    })
    void knowsWhatAClusterDoesNotPassBetweenNodes(Topic.Kind kind, String name, boolean perNode) {
        assertThat(new Topic(kind, name).mayMatchNotifications()).isEqualTo(perNode);
    }

    @Test
    void markersAddUpToTheSubscribersAndShareAShardChannelsSlot() {
        for (int subscribers = 0; subscribers < 70_000; subscribers++) {
            assertThat(1 + Markers.weight(Markers.of(subscribers))).isEqualTo(subscribers);
        }
        for (String name : new String[] {"", "a", "{a}b", "}{", "{}x", "long".repeat(100) + "{t}"}) {
            String marker = Markers.stem(new Topic(Topic.Kind.SHARD, name)) + 3;
            assertThat(Slots.of(marker)).isEqualTo(Slots.of(name));
            assertThat(Markers.isMarker(marker)).isTrue();
            assertThat(Markers.isMarker(name)).isFalse();
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '#',
            quoteCharacter = '`',
            value = {
                "for i=1,9 do if i>1 then redis.call('PUBLISH','c',i) end end # true",
                "repeat redis.call(\"spublish\",KEYS[1],1) until false # true",
                "redis.call('publish','c',string.rep('x',9)) # true",
                "local function f() redis.call('publish','c',1) end while true do f() end # true",
                "for i=1,9 do redis.call('del',i) end redis.call('publish','c','do') # false",
                "if 1 then redis.call('publish',KEYS[2],ARGV[1]) end -- do it # false"
            })
    void tellsAScriptThatMayPublishMuch(String text, boolean multiplies) {
        assertThat(ScriptText.of(text).multiplies()).isEqualTo(multiplies);
    }
}
