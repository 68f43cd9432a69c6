# The list of exports, and the C tests once more under AddressSanitizer and UBSan.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED := $(patsubst c-tests/%,$(BUILD_DIR)/sanitized/%,$(basename $(wildcard c-tests/*.c c-tests/*.cpp)))

# This one loads the library itself.
$(BUILD_DIR)/c-tests/reload $(BUILD_DIR)/sanitized/reload: LINK := -Wl,--as-needed $(LINK) -ldl

$(BUILD_DIR)/sanitized/%: c-tests/%.c $(HEADERS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) -std=c99 $(SANITIZE) $(INCLUDES) $< -o $@ -pthread $(LINK)

$(BUILD_DIR)/sanitized/%: c-tests/%.cpp $(HEADERS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(CXX) -std=c++11 $(SANITIZE) $(INCLUDES) $< -o $@ -pthread $(LINK)

.PHONY: test-exports test-sanitized
test: test-exports test-sanitized

test-exports: $(LIBRARY)
	tools/check-exports $(RELEASE)

# CUDA maps memory in the gap that ASan would protect, and ASan's dlopen ignores a program's rpath.
test-sanitized: $(SANITIZED)
	ASAN_OPTIONS=protect_shadow_gap=0 LD_LIBRARY_PATH=$(RELEASE)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
	  tools/run-tests $(SANITIZED)
