# One image for each target: buildah build --target keyd -t ferrule/keyd:0.1.0 .
# Each holds its programs and what they link, has no shell, and runs as user 65532 on a read-only
# root. It writes only to /var/lib/ferrule and /tmp.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY . .
RUN deploy/quickstart.sh build && deploy/quickstart.sh cluster-server
RUN for name in keyd smqtt-bridge coap-edge anomalyd vulnd malxd; do \
        deploy/package/image-root.sh /roots/$name build/bin/$name || exit; \
    done && \
    deploy/package/image-root.sh /roots/forwarder build/bin/ferrule-forward && \
    deploy/package/image-root.sh /roots/cli build/bin/ferrule* && \
    deploy/package/image-root.sh /roots/nats build/nats-cluster/usr/sbin/nats-server && \
    deploy/package/image-root.sh /roots/mosquitto /usr/sbin/mosquitto && \
    deploy/package/image-root.sh /roots/all build/bin/ferrule* /roots/*d/usr/bin/* \
        /roots/smqtt-bridge/usr/bin/* /roots/coap-edge/usr/bin/* \
        /roots/nats/usr/bin/* /roots/mosquitto/usr/bin/*

FROM scratch AS unprivileged
USER 65532:65532
ENV PATH=/usr/bin FERRULE_DIR=/var/lib/ferrule

FROM unprivileged AS keyd
COPY --from=build /roots/keyd /
ENTRYPOINT ["/usr/bin/keyd"]

FROM unprivileged AS smqtt-bridge
COPY --from=build /roots/smqtt-bridge /
ENTRYPOINT ["/usr/bin/smqtt-bridge"]

FROM unprivileged AS coap-edge
COPY --from=build /roots/coap-edge /
ENTRYPOINT ["/usr/bin/coap-edge"]

FROM unprivileged AS anomalyd
COPY --from=build /roots/anomalyd /
ENTRYPOINT ["/usr/bin/anomalyd"]

FROM unprivileged AS vulnd
COPY --from=build /roots/vulnd /
ENTRYPOINT ["/usr/bin/vulnd"]

FROM unprivileged AS malxd
COPY --from=build /roots/malxd /
ENTRYPOINT ["/usr/bin/malxd"]

FROM unprivileged AS forwarder
COPY --from=build /roots/forwarder /
ENTRYPOINT ["/usr/bin/ferrule-forward"]

FROM unprivileged AS nats
COPY --from=build /roots/nats /
ENTRYPOINT ["/usr/bin/nats-server"]

FROM unprivileged AS mosquitto
COPY --from=build /roots/mosquitto /
ENTRYPOINT ["/usr/bin/mosquitto"]

FROM unprivileged AS cli
COPY --from=build /roots/cli /
ENTRYPOINT ["/usr/bin/ferrule"]

# Everything, for `ferrule up` on one machine.
FROM unprivileged AS all
COPY --from=build /roots/all /
ENTRYPOINT ["/usr/bin/ferrule"]
CMD ["up"]
