package io.respool.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Applies {@link Quirk}s to what goes through one connection. */
public final class Rewriter {
    private final List<Quirk> quirks;
    private boolean skipping;

    public Rewriter(List<Quirk> quirks) {
        this.quirks = quirks;
    }

    /** What Redis is sent for that command. */
    public String request(Reply frame) {
        List<String> command = frame.texts();
        return first(quirk -> quirk.request(command), frame);
    }

    /** What is passed on for that frame of Redis's. */
    public String reply(Reply frame) {
        boolean skipped = skipping;
        skipping = frame.isError() && frame.text().contains(Imitation.SKIP);
        if (skipped || skipping) {
            return "";
        }
        if (frame.isError() && frame.text().contains(Imitation.FAIL)) {
            String hex = frame.text().replaceFirst(".*" + Imitation.FAIL + "(\\p{XDigit}*).*", "$1");
            return "-" + new String(HexFormat.of().parseHex(hex), ISO_8859_1) + "\r\n";
        }
        String passed = first(quirk -> quirk.reply(frame), frame);
        return frame.isError() ? passed.replace(Imitation.GONE, "") : passed;
    }

    private String first(Function<Quirk, @Nullable String> rewrite, Reply frame) {
        return quirks.stream().map(rewrite).filter(Objects::nonNull).findFirst().orElseGet(frame::raw);
    }

    /** Takes a stream's bytes as they come, and gives for each piece the rewriting of the frames that it completes. */
    public static UnaryOperator<byte[]> ofPieces(Function<Reply, String> rewrite) {
        ByteArrayOutputStream held = new ByteArrayOutputStream();
        return piece -> {
            held.writeBytes(piece);
            ByteArrayInputStream in = new ByteArrayInputStream(held.toByteArray());
            StringBuilder rewritten = new StringBuilder();
            try {
                for (; in.available() > 0; in.mark(0)) {
                    rewritten.append(rewrite.apply(ReplyReader.read(in)));
                }
            } catch (IOException incomplete) {
                in.reset();
            }
            held.reset();
            held.writeBytes(in.readAllBytes());
            return rewritten.toString().getBytes(ISO_8859_1);
        };
    }
}
