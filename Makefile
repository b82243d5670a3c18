PYTHON ?= python3
RUNTIME := auto
# Set here, so that only make's command line changes them, and not a stray variable of the shell.
TOPO :=
N :=
ALGO :=
CONFIG :=
OUT :=
BIN := .venv/bin
PROTOC := .venv/protoc
FLOWER := .venv/flower

# Only what is given is passed on, so that a file's own topology, nodes and algorithm stand.
ARGUMENTS = $(if $(TOPO),topology="$(TOPO)") $(if $(N),nodes=$(N)) $(if $(ALGO),algorithm.name="$(ALGO)") \
	--runtime $(RUNTIME) $(if $(OUT),--out "$(OUT)") --dashboard

.PHONY: up down sweep test test-kubernetes lint studies bench bench-gpu install offline-images proto

up: install
	@$(BIN)/gossiplab run "$(or $(CONFIG),quickstart)" $(ARGUMENTS)

sweep: install
	@$(BIN)/gossiplab sweep "$(or $(CONFIG),pruning-quick)" $(ARGUMENTS)

down: install
	@$(BIN)/gossiplab down

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-kubernetes: install
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && trap 'exit 130' INT TERM && \
		tests/cluster/cluster.sh "$$scratch" $(BIN)/pytest tests/cluster

lint: install $(PROTOC)/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PROTOC)/bin/python proto/generate.py --check

studies: install
	$(BIN)/python -m studies draw

bench: install $(FLOWER)/installed
	$(BIN)/python benchmarks/speed

bench-gpu: install
	$(BIN)/python benchmarks/speed/gpu.py

proto: $(PROTOC)/installed
	$(PROTOC)/bin/python proto/generate.py

offline-images:
	images/build-offline.sh

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gossiplab needs Python 3.11 or later: set PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	@touch $@

# Generated classes refuse a protobuf older than their generator, so the generator is the oldest that we support.
$(PROTOC)/installed: | install
	$(BIN)/python -m venv $(PROTOC)
	$(PROTOC)/bin/pip install --quiet grpcio-tools==1.71.0
	@touch $@

# Flower pins older libraries than ours, so it gets an environment of its own that borrows our torch.
SITE := -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
$(FLOWER)/installed: | install
	$(BIN)/python -m venv $(FLOWER)
	$(FLOWER)/bin/pip install --quiet flwr==1.42.0
	$(BIN)/python $(SITE) > "$$($(FLOWER)/bin/python $(SITE))/borrowed.pth"
	@touch $@
