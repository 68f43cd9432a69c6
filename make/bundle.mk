# A folder of programs that runs on a GPU machine without Rust, and an archive of it. Unpack that
# there, and start its `run`.

BUNDLE ?= target/gpu-bundle
# The Rust benchmarks to pack, as a pattern. With none, the bundle builds sooner.
BENCHES ?= *

# Copies the programs that `cargo $(1)` builds to the bundle's folder $(2), without their hashes.
define bundle_rust
	$(CARGO) $(1) --no-run 2>$(BUNDLE)/log || { cat $(BUNDLE)/log; exit 1; }
	for program in $$(sed -n 's/^ *Executable .*(\(.*\))$$/\1/p' $(BUNDLE)/log); do \
	  install -Ds $$program $(BUNDLE)/$(2)/$$(basename $${program%-*}) || exit; \
	done
	@rm $(BUNDLE)/log
endef

# Every Rust program embeds the kernels. A window that spans a whole program stores them only once.
COMPRESS := xz --lzma2=preset=2,dict=128MiB

.PHONY: pack-gpu-bundle
pack-gpu-bundle: $(LIBRARY) $(C_TESTS) $(EXAMPLES) $(PICTURES)/camera.pgm
	@test -n "$(NVCC)" || { echo "A GPU bundle needs nvcc." >&2; exit 1; }
	rm -rf $(BUNDLE)
	install -Ds $(LIBRARY) $(BUNDLE)/release/librecore.so.1
	install -Ds -t $(BUNDLE)/c-tests $(C_TESTS)
	install -Ds -t $(BUNDLE)/examples $(EXAMPLES)
	install -Dm644 -t $(BUNDLE)/pictures $(filter-out %-result.pgm %-result.ppm,$(wildcard $(PICTURES)/*.p[gp]m))
	install tools/run-tests $(BUNDLE)/run-tests
	install tools/run-bundle $(BUNDLE)/run
	$(call bundle_rust,test --release --test '*',tests)
	$(if $(BENCHES),$(call bundle_rust,bench --bench '$(BENCHES)',benches))
	$(bundle_python)
	tar -C $(dir $(BUNDLE)) --sort=name -I '$(COMPRESS)' -cf $(BUNDLE).tar.xz $(notdir $(BUNDLE))
	@du -h $(BUNDLE).tar.xz
