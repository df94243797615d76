.PHONY: run test test-model lint schemas bench servers

# Starts `draftgate dev`, hands in the example proposals, and stays up.
run: servers
	cargo build --locked
	scripts/run-demo

test: servers
	@scripts/install openssl aiosmtpd chromium chromedriver
	cargo test --locked

test-model: servers
	scripts/test-model

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run scripts/*
	npx --yes oxlint@1.99.0 --deny-warnings services/review/inbox/assets

# Rewrites proto-schemas/ from the Rust types.
schemas:
	cargo run --locked -- schemas proto-schemas

bench: servers
	cargo bench --locked --bench pipeline -- $(BENCH)

servers:
	@scripts/install nats-server postgres
