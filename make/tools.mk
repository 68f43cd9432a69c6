# The tools that a fresh machine lacks.

VENV ?= .tools/venv
PIP := $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

# $(VENV)/NAME.installed stands for the packages in tools/requirements/NAME.txt.
$(VENV)/%.installed: tools/requirements/%.txt | $(VENV)/bin/python
	$(PIP) --requirement $<
	@touch $@

FETCHED_NVCC := $(CURDIR)/.tools/cuda/nvidia/cu13/bin/nvcc
ifeq ($(origin NVCC),undefined)
  NVCC := $(firstword $(if $(CUDA_HOME),$(wildcard $(CUDA_HOME)/bin/nvcc)) $(shell command -v nvcc) \
    $(wildcard /usr/local/cuda/bin/nvcc) $(FETCHED_NVCC))
endif
export NVCC
NVCC_READY := $(filter $(FETCHED_NVCC),$(NVCC))
CUDA_HOME ?= $(if $(NVCC),$(abspath $(dir $(shell command -v $(NVCC) || echo $(NVCC)))..))

$(FETCHED_NVCC): | $(VENV)/bin/python
	rm -rf .tools/cuda .tools/cuda.partial
	$(PIP) --target .tools/cuda.partial --requirement tools/requirements/nvcc.txt
	mv .tools/cuda.partial .tools/cuda
