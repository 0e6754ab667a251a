TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
TOOLS := $(TARGET)/tools
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
INSTALLED := $(TOOLS)/installed-$(firstword $(shell echo $(AGENTS) | cksum))
TYPED := copies.py growth.py inputs.py scripted_model.py

.PHONY: check demo contract corpus simulate nights fuzz full-disk bench growth copies python package live

# Needs only Rust and git.
check:
	cargo fmt --check
	cargo clippy --locked --all-features --all-targets --test contract --test corpus --test fuzz -- --deny warnings
	cargo test --locked --all-features
	cargo run --locked --all-features --quiet -- lint

# AGENT=claude uses a real model in place of the scripted one.
demo:
	cargo build --locked --all-features --quiet --bins --examples
	@fixtures/sample/demo.sh $(TARGET)/debug $(TARGET)/demo $(AGENT)

# The real agent CLIs against scripted servers on loopback. Needs npm, python3, gh, rg, actionlint and chromium.
contract: $(INSTALLED)
	for tool in node gh rg actionlint chromium; do ln -sf "$$(command -v $$tool)" $(TOOLS)/node_modules/.bin/$$tool || exit; done
	WIKISKILL_TOOLS=$(TOOLS)/node_modules/.bin cargo test --locked --all-features --test contract

$(INSTALLED):
	npm install --prefix $(TOOLS) --no-audit --no-fund --ignore-scripts $(AGENTS)
	cd $(TOOLS)/node_modules/@anthropic-ai/claude-code && node install.cjs
	cd $(TOOLS)/node_modules/opencode-ai && node postinstall.mjs
	touch $@

# The gate's error rates and costs at 20,000 trials a cell.
simulate:
	WIKISKILL_TEST_TRIALS=20000 cargo test --locked --all-features --lib meets_its_targets -- --nocapture

# Sixty nights of `tick` beside a scripted person, with local branches and with pull requests.
nights:
	WIKISKILL_TEST_NIGHTS=60 WIKISKILL_TEST_SEEDS=$(or $(SEEDS),3) cargo test --locked --all-features --test cli nights::

# Mutated files for each of our parsers, for SECONDS each.
fuzz:
	WIKISKILL_FUZZ_SECONDS=$(or $(SECONDS),60) cargo test --locked --all-features --test fuzz -- --nocapture

# A real disk that fills up at each point of a run. Needs Linux.
full-disk:
	cargo build --locked --all-features --bins --examples
	tests/full-disk.sh $(TARGET)/debug

# Every figure of docs/benchmarks.md. Needs GNU time, rg, ccusage, skillopt-sleep and claude on the PATH.
bench:
	cargo build --locked --release
	python3 benches/run.py $(TARGET)/release/wikiskill $(TARGET)/bench $(or $(CORPUS),$(error set CORPUS to the corpus folder)) $(SECTIONS)

# Every command at two sizes. HISTORY may name a folder of real Claude Code transcripts. Needs GNU time.
growth:
	cargo build --locked --release
	python3 benches/growth.py $(TARGET)/release/wikiskill $(TARGET)/bench $(HISTORY:%=--history %) $(ONLY:%=--only %)

# What runs cost in a copy of a 100 MB repository.
copies:
	cargo build --locked --release
	python3 benches/copies.py $(TARGET)/release/wikiskill $(TARGET)/bench

# Needs ruff and mypy.
python:
	cd benches && ruff format --check $(TYPED) && ruff check $(TYPED) && mypy $(TYPED)
	cd benches && ruff format --check live && ruff check live && mypy live

# Installs from the packaged crate and from this repository's HEAD, and runs each binary elsewhere.
package:
	tests/package.sh $(TARGET)

# `evolve` against five other arms on a small local model, for hours. It resumes. Needs a C++ compiler, curl and codex.
live:
	cargo build --locked --release
	benches/live/all.sh $(TARGET)/release/wikiskill $(TARGET)/live $(or $(THREADS),2)
	cp $(TARGET)/live/results.md benches/live/results.md

# Real transcripts, suites and items, which are not ours to ship.
corpus:
	WIKISKILL_CORPUS=$(abspath $(or $(CORPUS),$(error set CORPUS to the corpus folder))) cargo test --locked --all-features --test corpus
