# The Python package: its tests, its wheel, and the pictures that it makes for the docs.

PACKAGE := bindings/python
FROM_CHECKOUT := RECORE_LIBRARY=$(CURDIR)/$(LIBRARY) PYTHONPATH=$(CURDIR)/$(PACKAGE)

.PHONY: test-python test-python-installs wheel gallery
test: test-python
test-python: $(LIBRARY) $(VENV)/python.installed
	$(FROM_CHECKOUT) $(VENV)/bin/python -m pytest -q $(PACKAGE)/tests

# The build brings its own nvcc.
wheel: | $(VENV)/bin/python
	env -u NVCC $(VENV)/bin/python -m pip wheel --no-deps --wheel-dir target/wheels .

test-python-installs: $(LIBRARY) $(VENV)/python-installs.installed
	env -u NVCC $(VENV)/bin/python $(PACKAGE)/tests/installs.py

gallery: $(LIBRARY) $(VENV)/python-gallery.installed
	$(FROM_CHECKOUT) $(VENV)/bin/python tools/gallery.py docs/images
