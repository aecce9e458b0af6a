PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint docs

demo: .venv/.demo
	$(BIN)/dpw demo

# The tests start many processes, and each would compile dpw again if no bytecode were kept.
test: .venv/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

# The tests again, on the oldest versions that pyproject.toml allows. TESTS may name some of them.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/pip install --quiet --constraint constraints-lowest.txt --editable '.[dev]'
	PYTHONDONTWRITEBYTECODE= .venv-lowest/bin/pytest -n auto --maxprocesses 4 --dist loadgroup $(TESTS)

# example-airflow, example-dagster and example-dbt. Each scheduler has an environment of its own.
example-%:
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --requirement examples/$*/requirements.txt
	.venv-$*/bin/python examples/try_scheduler.py $*

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The manual as a site, in build/site. A broken link or anchor fails it.
docs: .venv/.dev
	$(BIN)/python docs/generate.py
	$(BIN)/mkdocs build

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.demo
