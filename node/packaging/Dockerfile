# make dist && docker build -f node/packaging/Dockerfile -t lintel dist
FROM scratch
ARG TARGETARCH

# The user, its data directory, /tmp and the CA roots.
ADD image-root.tar /
COPY lintel-linux-${TARGETARCH} /usr/bin/lintel

USER 65532:65532
ENV PATH=/usr/bin LINTEL_DATA_DIR=/var/lib/lintel LINTEL_HTTP=:8080 LINTEL_HTTPS=:8443 LINTEL_ADMIN=:7400 LINTEL_CLUSTER=0.0.0.0:7401
VOLUME /var/lib/lintel
EXPOSE 8080 8443 7400 7401 7401/udp

# As process 1, `lintel node` reaps orphans and passes signals on, so it needs no init.
ENTRYPOINT ["/usr/bin/lintel"]
CMD ["node"]
