PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test validate exhaustive lint intrinsics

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
PYTEST := $(BIN)/python -m pytest --device $(DEVICE) -n auto --maxprocesses 6 --dist loadgroup
test: .venv/installed-dev
	$(PYTEST) -m "not long and not exhaustive"

validate: .venv/installed-dev
	$(PYTEST) -m "long and not exhaustive"

exhaustive: .venv/installed-dev
	$(PYTEST) -m exhaustive

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Only after editing amr/device/intrinsics.ll. The results are committed, so that users need no LLVM.
X86_LAYOUT := e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128
intrinsics:
	llvm-as-15 -opaque-pointers=0 < amr/device/intrinsics.ll > amr/device/intrinsics_cuda.bc
	llvm-as-15 -opaque-pointers=0 -data-layout=$(X86_LAYOUT) < amr/device/intrinsics.ll > amr/device/intrinsics_cpu.bc
