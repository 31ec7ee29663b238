PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test docs pictures lint bench calibrate

demo: $(VENV)/.has-package
	$(BIN)/idealobserver demo --out demo_result

test: $(VENV)/.has-test
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4

docs: $(VENV)/.has-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site docs build/site

pictures: $(VENV)/.has-package
	$(BIN)/python docs/site/pictures.py

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-test $(VENV)/.has-bench
	for script in benchmarks/*_speed.py; do \
		env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python $$script || exit; \
	done

calibrate: $(VENV)/.has-test
	for script in benchmarks/*_calibration.py; do $(BIN)/python $$script || exit; done

$(VENV)/.has-package: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: $(VENV)/.has-package
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
