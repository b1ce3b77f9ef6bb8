PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: setup demo test test-slow lint bench docs lock

setup: .venv/.installed .venv/.weights

demo: .venv/.installed
	$(BIN)/writerid-bench run demo

# A file's tests share fixtures, so each file stays in one of the JOBS processes. In the order of
# the folders, the short files come last.
JOBS ?= 2
test: setup
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder

# Clusters, crashes, servers and browsers. A cluster needs all the cores, so they run in turn.
test-slow: setup
	$(BIN)/pytest tests/slow

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Races this package against plain scripts, on the data and folds of SWEEP. See docs/speed.md.
SWEEP ?= starter
RACES ?=
bench: .venv/.installed
	$(BIN)/python -m benchmarks.speed.races "$(SWEEP)" $(RACES)

docs: .venv/.installed
	$(BIN)/writerid-bench methods --format markdown > docs/parameters.md

# Pins whatever .venv holds.
lock:
	$(BIN)/pip freeze --exclude-editable > requirements.lock

# The lock is applied as constraints, so its Linux-only packages are skipped elsewhere.
.venv/.installed: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev,postgresql]'
	touch $@

# The tests' one pretrained backbone, so that they need no network.
.venv/.weights: .venv/.installed
	HF_HUB_DISABLE_TELEMETRY=1 $(BIN)/hf download --quiet timm/test_resnet.r160_in1k model.safetensors
	touch $@
