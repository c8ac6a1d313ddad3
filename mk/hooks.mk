# What the tests of uprobes need. `sudo make test-sweep` is the long form of their sweep.

TEST_PROGRAMS += $(BUILD)/fixtures/uprobe_programs

$(BUILD)/fixtures/uprobe_programs: tests/fixtures/uprobe_programs.c
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 $< -lbpf -o $@

.PHONY: test-sweep

test-sweep:
	@tools/setup.sh build test
	@$(MAKE) all
	@SWEEP=2000 NODES='$(NODES)' node --test-reporter=spec tests/e2e/func_sweep.test.js
