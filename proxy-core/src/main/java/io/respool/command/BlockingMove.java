package io.respool.command;

import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.List;

/** BLMOVE and BRPOPLPUSH. What was moved for a client that has gone stays in the destination, as it does directly. */
final class BlockingMove extends BlockingCommand {
    private BlockingMove(Request request, int timeoutIndex) {
        super(request, List.of(request.get(1)), timeoutIndex, Timeouts.ofSeconds(request.get(timeoutIndex)));
    }

    static BlockingMove parse(Request request) {
        for (int end = 3; end < request.size() - 1; end++) {
            if (!List.of("left", "right").contains(request.keyword(end))) {
                throw CommandException.syntax();
            }
        }
        return new BlockingMove(request, request.size() - 1);
    }

    @Override
    public String type() {
        return "list";
    }

    @Override
    public String destination() {
        return request.get(2);
    }

    @Override
    public byte[] twin(List<String> tried) {
        return Resp.command(request.keyword(0).substring(1), request.arguments(1, request.size() - 1));
    }
}
