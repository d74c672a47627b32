PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q

.PHONY: test lint pytest demo docs fixtures benchmark-tools

test: $(INSTALLED)
	$(MAKE) --no-print-directory -j2 lint pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The search's tests compile its kernels. They go first, or every worker would compile them for itself.
pytest: $(INSTALLED)
	$(PYTEST) tests/search
	$(PYTEST) --ignore tests/search -n auto --maxprocesses 4 --dist worksteal

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py results

docs: $(INSTALLED)
	$(BIN)/sphinx-build -W -q docs docs/_build

fixtures: $(INSTALLED)
	$(BIN)/python tests/stored_models.py

benchmark-tools: $(INSTALLED)
	$(BIN)/pip install -q -c constraints.txt --group benchmark

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -c constraints.txt -e ".[files,vision]" --group test
	touch $@
