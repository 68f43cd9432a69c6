# The Python package: its tests, and the pictures that it makes for the docs.

PACKAGE := bindings/python
FROM_CHECKOUT := RECORE_LIBRARY=$(CURDIR)/$(LIBRARY) PYTHONPATH=$(CURDIR)/$(PACKAGE)

.PHONY: test-python test-python-oldest test-python-installs gallery
test: test-python
test-python: $(LIBRARY) $(VENV)/python.installed
	$(FROM_CHECKOUT) $(VENV)/bin/python -m pytest -q $(PACKAGE)/tests

# In an environment of its own, so `make test` leaves it out.
OLDEST := .tools/venv-oldest
test-python-oldest: $(LIBRARY)
	$(MAKE) VENV=$(OLDEST) $(OLDEST)/python-oldest.installed
	$(FROM_CHECKOUT) $(OLDEST)/bin/python -m pytest -q $(PACKAGE)/tests

# Builds the last commit twice, which takes minutes, so `make test` leaves it out.
test-python-installs: $(VENV)/python-installs.installed
	$(VENV)/bin/python $(PACKAGE)/tests/installs.py

gallery: $(LIBRARY) $(VENV)/python-gallery.installed
	$(FROM_CHECKOUT) $(VENV)/bin/python tools/gallery.py docs/images

# The package's part of the recipe of gpu-bundle.
define bundle_python
	install -Dm644 -t $(BUNDLE)/python $(PACKAGE)/benchmark.py
	install -Dm644 -t $(BUNDLE)/python/recore $(PACKAGE)/recore/*.py
	install -Dm644 -t $(BUNDLE)/python/tests $(PACKAGE)/tests/*.*
	install -D $(PACKAGE)/run-in-bundle $(BUNDLE)/tests/python
	install -D $(PACKAGE)/run-in-bundle $(BUNDLE)/benches/python
endef
