# sudo make test-vm  runs the same binary in QEMU guests on other kernels, and an arm64 build in one.
# GUESTS="6.12" picks some. `make arm64` only cross-builds, into build/arm64.

GUESTS ?= 6.1 6.12 6.1-arm64
ARM64_ROOT := $(or $(NODEPROF_CACHE),/var/cache/nodeprof)/root-arm64

.PHONY: test-vm arm64

arm64:
	@tests/vm/fetch.sh 6.1-arm64
	@PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
		$(MAKE) BUILD=$(BUILD)/arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
		CLANG='$(CLANG) -idirafter $(ARM64_ROOT)/usr/include/aarch64-linux-gnu'

test-vm:
	@tools/setup.sh build test vm
	@$(MAKE) all $(TEST_PROGRAMS) $(if $(filter %-arm64,$(GUESTS)),arm64)
	@tests/vm/test.sh $(GUESTS)
