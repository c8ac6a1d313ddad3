# What the tests of harm and of faults need. `sudo make test-cycles` is their long form.

TEST_PROGRAMS += $(BUILD)/fixtures/strict_seccomp $(BUILD)/fixtures/faults.so

.PHONY: test-cycles

$(BUILD)/fixtures/strict_seccomp: tests/fixtures/strict_seccomp.c
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 $< -lseccomp -o $@

$(BUILD)/fixtures/faults.so: tests/fixtures/faults.c
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 -shared -fPIC $< -o $@

test-cycles: all $(TEST_PROGRAMS)
	@CYCLES=500 tools/run-tests.sh tests/e2e/harmless.test.js
