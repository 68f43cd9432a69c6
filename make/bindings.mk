# Tests that use an installed recore as its users do: from C, CMake, Octave, Cython and CCPi.
# One that lacks a system tool is skipped, but fails if CI is set.

DROPIN_TESTS := $(VENV)/bin/python -m pytest --quiet -rs -c tests/dropin/pytest.ini tests/dropin

.PHONY: test-dropin test-clone
test: test-dropin

test-dropin: $(LIBRARY) $(VENV)/dropin.installed
	$(DROPIN_TESTS) -m 'not clone and not release'

# Builds the last commit from nothing, which takes minutes, so `make test` leaves it out.
test-clone: $(VENV)/dropin.installed | $(NVCC_READY)
	$(DROPIN_TESTS) -m clone
