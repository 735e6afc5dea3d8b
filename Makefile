PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test lint intrinsics

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@

run: .venv/installed
	$(BIN)/amr run quadrants --overwrite

# DEVICE=cuda runs the same tests on a GPU.
DEVICE ?= cpu
test: .venv/installed-dev
	$(BIN)/python -m pytest --device $(DEVICE)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Only after editing amr/device/intrinsics.ll. The result is committed, so that users need no LLVM.
intrinsics:
	llvm-as-15 -opaque-pointers=0 < amr/device/intrinsics.ll > amr/device/intrinsics.bc
