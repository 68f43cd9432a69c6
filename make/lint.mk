# Formatters and linters, over everything that git tracks.

tracked = $(shell git ls-files --cached --others --exclude-standard $(1))
GENERATED = $(shell grep -rl '^// Generated from src/ffi' include)
C_SOURCES = $(filter-out $(GENERATED),$(call tracked,'*.c' '*.h' '*.cpp' '*.cu' '*.cuh' ':!tools/headers'))
PYTHON_SOURCES = $(call tracked,'*.py' ':!*tests/*')

.PHONY: lint format
lint: $(VENV)/lint.installed | $(NVCC_READY)
	$(CARGO) fmt --all --check
	$(CARGO) clippy --release --workspace --all-targets -- --deny warnings
	$(CARGO) run --quiet --release --package headers -- --check
	$(VENV)/bin/python tools/check_layers.py
	PYTHONPATH=bindings/python $(VENV)/bin/lint-imports --no-cache --no-logo
	$(VENV)/bin/clang-format --dry-run --Werror $(C_SOURCES)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy $(PYTHON_SOURCES)

format: $(VENV)/lint.installed
	$(CARGO) fmt --all
	$(VENV)/bin/clang-format -i $(C_SOURCES)
	$(VENV)/bin/ruff format
