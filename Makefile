PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv is only a faster installer here. Compiled bytecode keeps start-up short where Python may not write its own.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo setup test test-ray test-models lint wheel

demo: $(VENV)/.core
	$(BIN)/dialect-audit scan examples/corpus --by tld -o runs/demo

setup: $(VENV)/.test

# The last two lines repeat the tokenizer tests with tokenizers 1.x, and run those that start Ray.
test: $(VENV)/.test
	$(BIN)/pytest -q -m "not ray and not models"
	PYTHONPATH=$(VENV)/tokenizers-1 $(BIN)/pytest -q tests/tokenizer -m "not ray"
	$(MAKE) test-ray

test-ray: $(VENV)/.test
	@if unshare -rn ip link set lo up 2>/dev/null; then .ci/loopback-only $(BIN)/pytest -q -m ray; \
	else echo "Skipping the Ray tests: they need a network namespace (Linux, with unshare and ip)."; test -z "$$CI"; fi

test-models: $(VENV)/.models
	$(BIN)/pytest -q -m models

lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(BIN)/uv
	rm -rf dist
	$(BIN)/uv build --quiet --wheel

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.core: pyproject.toml | $(BIN)/uv
	$(INSTALL) -e .
	touch $@

# Two packages go beside the environment, since they cannot share it: transformers needs tokenizers 0.2x,
# and dolma pins old releases of most things. The tests use only its compiled mixer.
$(VENV)/.test: pyproject.toml | $(BIN)/uv
	$(INSTALL) -e ".[test]"
	$(INSTALL) --no-deps --target $(VENV)/tokenizers-1 "tokenizers>=1,<2"
	$(INSTALL) --no-deps --only-binary :all: --target $(VENV)/dolma dolma || echo "dolma has no wheel for this Python."
	touch $@

# pip, because it follows a machine's own configuration to a CPU build of torch.
$(VENV)/.models: $(VENV)/.test
	$(BIN)/pip install --quiet "$${TORCH:-torch}"
	$(INSTALL) -e ".[test-models]"
	touch $@
