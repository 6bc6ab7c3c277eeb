# Packs the static binary that lies beside this file: that of a release archive, or of `make build`.

# BASE may be any image that has sh and CA certificates. The build fetches nothing else.
ARG BASE=alpine:3.22
FROM ${BASE}

LABEL org.opencontainers.image.title="lakegate" \
      org.opencontainers.image.description="Fresh tables from a Debezium stream, served to Databricks across a slow link"

# A new volume takes its owner from this folder. Group 0 is for platforms that choose the user themselves.
RUN mkdir -p /etc/lakegate /var/lib/lakegate && chown 65532:0 /var/lib/lakegate && chmod 0770 /var/lib/lakegate
# Under a strict umask, the file would be closed to all but root.
COPY --chmod=0755 lakegate /usr/local/bin/lakegate

USER 65532:65532
# Commands find lakegate.yaml here without -c.
WORKDIR /etc/lakegate
EXPOSE 8443 9470
ENTRYPOINT ["/usr/local/bin/lakegate"]
CMD ["run", "--config", "/etc/lakegate/lakegate.yaml", "--data-dir", "/var/lib/lakegate"]
