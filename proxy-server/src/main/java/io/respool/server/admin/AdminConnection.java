package io.respool.server.admin;

import static io.netty.handler.codec.http.HttpResponseStatus.BAD_REQUEST;
import static io.netty.handler.codec.http.HttpResponseStatus.INTERNAL_SERVER_ERROR;
import static io.netty.handler.codec.http.HttpResponseStatus.SERVICE_UNAVAILABLE;

import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One connection to the admin endpoint: one request, one response, then closed. Confined to the admin loop. */
final class AdminConnection extends SimpleChannelInboundHandler<FullHttpRequest> {
    private static final Logger LOG = LoggerFactory.getLogger(AdminConnection.class);
    private static final int REQUEST_TIMEOUT_SECONDS = 10;

    private final AdminRoutes routes;
    private final boolean local;
    private boolean asked;

    AdminConnection(AdminRoutes routes, boolean local) {
        this.routes = routes;
        this.local = local;
    }

    @Override
    public void channelActive(ChannelHandlerContext ctx) {
        var timer = ctx.executor().schedule(() -> closeUnlessAsked(ctx), REQUEST_TIMEOUT_SECONDS, TimeUnit.SECONDS);
        ctx.channel().closeFuture().addListener(closed -> timer.cancel(false));
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof ChannelInputShutdownEvent) {
            closeUnlessAsked(ctx);
        }
    }

    private void closeUnlessAsked(ChannelHandlerContext ctx) {
        if (!asked) {
            ctx.close();
        }
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, FullHttpRequest request) {
        if (asked) {
            return;
        }
        asked = true;
        ctx.channel().config().setAutoRead(false);
        if (request.decoderResult().isFailure()) {
            send(ctx, Answer.text(BAD_REQUEST, "this is respool's admin port, which speaks HTTP"));
            return;
        }
        try {
            routes.answer(request, local)
                    .exceptionally(AdminConnection::failed)
                    .thenAccept(response -> send(ctx, response));
        } catch (RejectedExecutionException e) {
            send(ctx, Answer.text(SERVICE_UNAVAILABLE, "too many admin requests are waiting"));
        }
    }

    private static FullHttpResponse failed(Throwable cause) {
        LOG.error("An admin request failed", cause);
        return Answer.text(INTERNAL_SERVER_ERROR, "the request failed; see the log");
    }

    private static void send(ChannelHandlerContext ctx, FullHttpResponse response) {
        ctx.writeAndFlush(response).addListener(ChannelFutureListener.CLOSE);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        LOG.debug("An admin connection failed: {}", cause.getClass().getName());
        ctx.close();
    }
}
