FROM maven:3.9-eclipse-temurin-17 AS build
WORKDIR /src
COPY . .
RUN mvn -q -B -pl proxy-server -am package -DjarOnly -Dmaven.test.skip=true
RUN jlink --no-header-files --no-man-pages --output /opt/java \
    --add-modules java.base,java.logging,java.naming,jdk.crypto.ec,jdk.management,jdk.naming.dns,jdk.net,jdk.unsupported

FROM debian:bookworm-slim
ENV JAVA_HOME=/opt/java
COPY --from=build /opt/java /opt/java
COPY --from=build /src/proxy-server/target/respool.jar /opt/respool/lib/respool.jar
COPY --from=build /src/conf/jvm.options /opt/respool/conf/jvm.options
COPY --from=build /src/bin/respool /opt/respool/bin/respool
# The first run writes the class-data archive, which the user below could not.
RUN /opt/respool/bin/respool --version

USER 10001:10001
# Protected mode and admin-token still guard both ports.
ENV RESPOOL_LISTEN=0.0.0.0:6380
ENV RESPOOL_ADMIN=0.0.0.0:9380
EXPOSE 6380 9380
HEALTHCHECK --interval=5s --timeout=3s --start-period=10s \
    CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${RESPOOL_ADMIN##*:} && printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q '^HTTP/1.1 200' <&3"]
ENTRYPOINT ["/opt/respool/bin/respool"]
