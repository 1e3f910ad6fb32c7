package io.respool.bench.generator;

/** Clients that connect, shake hands, send one GET and close, over and over. All that is one request. */
public record Churn(int clients, Trip handshake, Trip request) implements Traffic {
    @Override
    public void start(Session session) {
        for (int i = 0; i < clients; i++) {
            session.loop().execute(() -> visit(session));
        }
    }

    private void visit(Session session) {
        if (session.tryBegin()) {
            long since = System.nanoTime();
            session.connectBriefly(connection -> connection.send(
                    handshake,
                    () -> connection.send(request, () -> {
                        connection.close();
                        session.end(1, since);
                        visit(session);
                    })));
        }
    }
}
