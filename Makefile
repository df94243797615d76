.PHONY: run test test-slow test-firefox test-accessibility test-faults test-power test-postgres test-upgrade test-batches test-limits test-matrix test-deploy test-examples test-mcp test-n8n test-oidc test-image test-install test-model fuzz lint schemas bench servers test-tools

# Starts `draftgate dev`, hands in the example proposals, and stays up.
run: servers
	cargo build --locked
	scripts/run-demo

# These would take CI past its time, so they have a target of their own. A bare `cargo test` runs them too.
SLOW = inbox::admin:: inbox::deployed:: inbox::lists:: inbox::stray_input:: inbox::teamwork:: inbox::timeline:: \
	inbox::typed_text:: inbox::warnings:: large_answers:: retention::erase_finds rules::the_work_of

# Tests spend much of their time waiting, so more run at once than a small machine has cores.
# The fault suite starts 16 processes, and gets the machine to itself.
test: test-tools
	cargo test --locked -- --test-threads 3 $(SLOW:%=--skip %) --skip through_a_short_run
	cargo test --locked --test integration through_a_short_run

test-slow: test-tools
	cargo test --locked --test integration -- --test-threads 3 $(SLOW)

test-firefox: test-tools
	@scripts/install firefox
	DRAFTGATE_GECKODRIVER=$$(scripts/fetch-servers geckodriver) cargo test --locked --test integration inbox::

SEEDS = 1 2 3 4
FAULT_TESTS = cargo test --locked --profile faults --test integration -- --ignored --nocapture

test-faults: servers
	DRAFTGATE_NATS_SERVER=$$(scripts/fetch-servers nats-newest) scripts/test-faults $(SEEDS)
	DRAFTGATE_NATS_SERVER=$$(scripts/fetch-servers nats-2.10) $(FAULT_TESTS) a_cluster
	$(FAULT_TESTS) a_killed_process_gives_up
	scripts/test-mutants

# Mounting needs root. In a namespace of its own, no mount outlives the tests.
MOUNTING = --config 'target."cfg(unix)".runner = "$(if $(filter 0,$(shell id -u)),,sudo -E )unshare --mount"'

test-power: servers
	for nats in nats-newest nats-2.10; do \
		server=$$(scripts/fetch-servers $$nats) && DRAFTGATE_NATS_SERVER=$$server \
		cargo test --locked $(MOUNTING) --test integration -- --ignored --nocapture --test-threads 1 machines::disks:: || exit; \
	done

test-postgres: servers
	@scripts/install pgbouncer
	cargo test --locked --test integration -- --ignored --nocapture --test-threads 1 machines::pooler:: machines::failover::

test-upgrade: servers
	DRAFTGATE_RELEASED_BIN=$$(scripts/build-released) cargo test --locked --test integration -- --ignored --nocapture faults::upgrade

test-batches: servers
	DRAFTGATE_NATS_SERVER=$$(scripts/fetch-servers nats-newest) cargo test --locked --test integration -- --ignored atomic_batches::

# Inputs just below their limits and far past them, with each process's memory capped.
test-limits: servers
	DRAFTGATE_TEST_MEMORY_MIB=512 cargo test --locked --test integration -- --include-ignored --test-threads 2 \
		limits:: waiters::waiters_have_a_limit mcp::transport::a_large_call

test-matrix: test-tools
	scripts/test-matrix

test-accessibility test-deploy test-examples test-mcp test-n8n test-oidc: servers
	cargo build --locked
	scripts/$@

test-image test-install test-model: servers
	scripts/$@

# FUZZ names some of the targets in fuzz/targets, and FUZZ_SECONDS how long each runs.
fuzz:
	scripts/fuzz $(FUZZ)

lint:
	cargo fmt --check
	rustfmt --check --edition 2024 fuzz/main.rs
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run deploy/up scripts/* examples/*/*.sh tests/clients/install
	npx --yes oxlint@1.99.0 --deny-warnings services/review/inbox/assets examples/javascript examples/mcp tests/accessibility tests/mcp tests/oidc

# Rewrites proto-schemas/ from the Rust types.
schemas:
	cargo run --locked -- schemas proto-schemas

bench: servers
	DRAFTGATE_NATS_SERVER=$${DRAFTGATE_NATS_SERVER:-$$(scripts/fetch-servers nats-newest)} cargo bench --locked --bench pipeline -- $(BENCH)

servers:
	@scripts/install nats-server postgres

test-tools: servers
	@scripts/install openssl aiosmtpd chromium chromedriver nginx
