PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: test demo docs fixtures benchmark-tools

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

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
