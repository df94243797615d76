# From the top of the checkout: docker build -f deploy/Dockerfile -t draftgate .
FROM rust:1-slim-trixie AS build
WORKDIR /src
COPY . .
ENV CARGO_PROFILE_RELEASE_STRIP=symbols
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin draftgate && cp target/release/draftgate /draftgate

FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /draftgate /usr/local/bin/draftgate
# Numeric, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV DRAFTGATE_LISTEN=0.0.0.0:8470
EXPOSE 8470
ENTRYPOINT ["draftgate"]
CMD ["serve"]
