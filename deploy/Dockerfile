# From the top of the checkout: docker build -f deploy/Dockerfile -t draftgate .

# For a mirror, or bases of your own. The second needs a glibc that is as new as the first one's.
ARG RUST_IMAGE=docker.io/library/rust:1-slim-trixie
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim

FROM $RUST_IMAGE AS build
WORKDIR /src
COPY . .
ARG CARGO_FLAGS
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin draftgate $CARGO_FLAGS \
    && strip -o /draftgate "${CARGO_TARGET_DIR:-target}/release/draftgate"

FROM $BASE_IMAGE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /draftgate /usr/local/bin/draftgate
# Numeric, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV DRAFTGATE_LISTEN=0.0.0.0:8470
EXPOSE 8470
ENTRYPOINT ["draftgate"]
CMD ["serve"]
