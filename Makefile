PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test lint notebook

run: $(VENV)/.app
	@test -e $(VENV)/.fetched || ($(BIN)/kdviz fetch >/dev/null && touch $(VENV)/.fetched \
		|| echo "The demo works without that. Only the teacher's new maps need it.") &
	$(BIN)/kdviz app

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

notebook: $(VENV)/.dev
	PATH="$(abspath $(BIN)):$$PATH" jupyter execute examples/*.ipynb

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kdviz needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.app: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.dev: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ $(VENV)/.app
