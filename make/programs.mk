# The C, C++ and CUDA programs in c-tests and examples, built as a caller would build them.

WARNINGS := -Wall -Wextra -Werror
INCLUDES := -Iinclude -Iinclude/legacy
LINK := -L$(RELEASE) -lrecore -lm -Wl,-rpath,'$$ORIGIN/../release'
HEADERS := $(wildcard include/*.h include/legacy/* c-tests/*.h examples/*.h)

C_TESTS := $(addprefix $(BUILD_DIR)/,$(basename $(wildcard c-tests/*.c c-tests/*.cpp $(if $(NVCC),c-tests/*.cu))))
EXAMPLES := $(addprefix $(BUILD_DIR)/,$(basename $(wildcard examples/*.c)))
PICTURES := target/pictures

$(BUILD_DIR)/%: %.c $(HEADERS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) -std=c99 -O2 $(WARNINGS) $(INCLUDES) $(CFLAGS) $< -o $@ -pthread $(LINK)

$(BUILD_DIR)/%: %.cpp $(HEADERS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(CXX) -std=c++11 -O2 $(WARNINGS) $(INCLUDES) $(CXXFLAGS) $< -o $@ -pthread $(LINK)

$(BUILD_DIR)/%: %.cu $(HEADERS) | $(LIBRARY)
	@mkdir -p $(@D)
	$(NVCC) -O2 --Werror=all-warnings -Wno-deprecated-gpu-targets -Xcompiler=-Wall,-Werror \
	  $(NVCCFLAGS) $(INCLUDES) -Ic-tests $< -o $@ \
	  -L$(CUDA_HOME)/lib -L$(RELEASE) -lrecore -Xlinker=-rpath,'$$ORIGIN/../release'

.PHONY: test-c test-headers demo examples
test-c: $(C_TESTS) test-headers
	tools/run-tests $(C_TESTS)

HOST_HEADERS := $(filter-out %.cu %_device.cuh,$(wildcard include/*.h include/legacy/*))
WITH_CUDA := $(CXX) $(WARNINGS) -fsyntax-only -isystem $(CUDA_HOME)/include -xc++ /dev/null

# Each alone as C and as C++, then all together before and after CUDA's own.
test-headers: | $(NVCC_READY)
	for header in $(HOST_HEADERS); do \
	  $(CC) -std=c99 -pedantic $(WARNINGS) -fsyntax-only -xc $$header && \
	  $(CC) -std=gnu89 $(WARNINGS) -fsyntax-only -xc $$header && \
	  $(CXX) -std=c++03 -pedantic $(WARNINGS) -fsyntax-only -xc++ $$header && \
	  $(CXX) -std=c++11 -pedantic $(WARNINGS) -fsyntax-only -xc++ $$header || exit; \
	done
ifneq ($(NVCC),)
	$(WITH_CUDA) $(addprefix -include ,$(HOST_HEADERS) cuda_runtime.h)
	$(WITH_CUDA) $(addprefix -include ,cuda_runtime.h $(HOST_HEADERS))
endif

$(PICTURES)/camera.pgm: tools/pictures.py $(VENV)/pictures.installed
	$(VENV)/bin/python tools/pictures.py samples $(PICTURES)

# An example reads its samples from the current folder, and writes its result there.
example-%: $(BUILD_DIR)/examples/% $(PICTURES)/camera.pgm
	cd $(PICTURES) && ../../$<
	@$(VENV)/bin/python tools/pictures.py results $(PICTURES)

.PRECIOUS: $(EXAMPLES) $(VENV)/%.installed
demo: example-denoise
examples: $(addprefix example-,$(notdir $(EXAMPLES)))
