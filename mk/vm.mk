# sudo make test-vm        runs the same binary in QEMU guests on other kernels, and an arm64 build
#                          in one. GUESTS="6.12 newest:full" picks some.
# sudo make test-vm-brief  what only the newest kernel can show, for CI
# sudo make loop-fleet     the fleet check for MINUTES in the guest LOOP_GUEST, whose kernel is watched
# sudo make loop-cycles    likewise, attaches, reloads and kills
# make arm64               only cross-builds, into build/arm64

GUESTS ?= 6.1 6.12 newest:lazy newest:full 6.1-arm64
LOOP_GUEST ?= newest
ARM64_ROOT := $(or $(NODEPROF_CACHE),/var/cache/nodeprof)/root-arm64

.PHONY: test-vm test-vm-brief loop-fleet loop-cycles arm64

FOR_ARM64 = BUILD=$(BUILD)/arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
	CLANG='$(CLANG) -idirafter $(ARM64_ROOT)/usr/include/aarch64-linux-gnu'
ARM64_PACKAGES = PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig

arm64:
	@tests/vm/fetch.sh 6.1-arm64
	@$(ARM64_PACKAGES) $(MAKE) $(FOR_ARM64)

test-vm:
	@tools/setup.sh build test vm
	@$(MAKE) all $(TEST_PROGRAMS) $(if $(filter %-arm64,$(GUESTS)),arm64)
	@tests/vm/test.sh $(GUESTS)

test-vm-brief:
	@tools/setup.sh build test
	@$(MAKE) all $(TEST_PROGRAMS)
	@TESTS='tests/vm/private_stacks.js tests/vm/hotplug.js' tests/vm/test.sh newest:lazy
	@TESTS=tests/vm/https_under_load.js tests/vm/test.sh newest:full

# An emulated CPU starts too few processes in half an hour for the fleet's usual size.
loop-fleet: LOOP = IDLE=$(or $(IDLE),25) SHORT_LIVED=$(or $(SHORT_LIVED),24) tests/vm/fleet-loop.sh
loop-cycles: LOOP = node tests/vm/cycles.js
loop-fleet loop-cycles:
	@tools/setup.sh build test
	@$(MAKE) all
	@GUEST_MEGABYTES=4096 GUEST_TIMEOUT=$$(($(MINUTES) * 60 + 900)) node tests/vm/watch.js $(LOOP_GUEST) \
		$(BUILD)/consoles/$@-$(LOOP_GUEST).log env MINUTES=$(MINUTES) ONLY_NODES=node $(LOOP)
