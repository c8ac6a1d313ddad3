# Tests and linters. `make unit` and `make build/unit/NAME` need no root and install nothing.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_SOURCES := $(wildcard tests/unit/*_test.c tests/replay/*_test.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c tests/replay/*.c))
UNIT_TESTS := $(patsubst %_test.c,$(BUILD)/unit/%,$(notdir $(UNIT_SOURCES)))

.PHONY: test test-programs test-matrix newer-clang test-newer-clang unit lint demo

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -Itests -Ibpf $(SANITIZE) -MD -MP -c $< -o $@

$(BUILD)/sanitized/all.a: $(addprefix $(BUILD)/sanitized/,$(filter-out %/main.o,$(OBJECT_NAMES)) $(UNIT_SUPPORT:.c=.o))
	$(call step,AR) rm -f $@ && $(AR) rcsT $@ $^

LINK_UNIT_TEST = $(call step,LINK) $(CC) $(SANITIZE) $^ $(LDLIBS) -lcmocka -o $@

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%_test.o $(BUILD)/sanitized/all.a
	$(LINK_UNIT_TEST)

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/replay/%_test.o $(BUILD)/sanitized/all.a
	$(LINK_UNIT_TEST)

unit: $(UNIT_TESTS)
	@tools/run-tests.sh $(UNIT_TESTS)

test-programs: all $(UNIT_TESTS) $(TEST_PROGRAMS)

test:
	@tools/setup.sh build test
	@$(MAKE) test-programs
	@tools/run-tests.sh $(UNIT_TESTS) $(sort $(wildcard tests/e2e/*.test.js))

# The live checks alone, on the usual Node builds and on any further binaries in NODES.
test-matrix:
	@tools/setup.sh build test
	@$(MAKE) all $(TEST_PROGRAMS)
	@NODES='$(NODES)' tools/run-tests.sh $(shell grep -lw matrix tests/e2e/*.test.js /dev/null)

# A newer compiler writes other instructions for the verifier to accept.
NEWER_CLANG ?= clang-19
newer-clang:
	@$(MAKE) --silent BUILD=$(BUILD)/newer-clang CLANG=$(NEWER_CLANG) >/dev/null

test-newer-clang:
	@tools/setup.sh build test newer-clang
	@$(MAKE) newer-clang
	@NODEPROF=$(abspath $(BUILD))/newer-clang/nodeprof tools/run-tests.sh tests/vm/events.js tests/e2e/kernel.test.js

# FILES="a.c b.js" checks only those.
lint: $(GENERATED)
	@SOURCE_FLAGS='$(subst ','\'',$(SOURCE_FLAGS)) -Itests -Ibpf' BPF_FLAGS='$(BPF_FLAGS)' tools/lint.sh $(FILES)

demo:
	@tools/setup.sh build demo
	@$(MAKE) all
	@tools/demo/run.sh
