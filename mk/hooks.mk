# What the tests of uprobes need. `sudo make test-sweep` is the long form of their sweep.

TEST_PROGRAMS += $(BUILD)/fixtures/uprobe_programs

$(BUILD)/fixtures/uprobe_programs: tests/fixtures/uprobe_programs.c
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 $< -lbpf -o $@

.PHONY: test-sweep bench-forks

test-sweep:
	@tools/setup.sh build test
	@$(MAKE) all
	@SWEEP=2000 NODES='$(NODES)' node --test-reporter=spec tests/e2e/func_sweep.test.js

$(BUILD)/bench/fork_timer: tools/bench/fork_timer.c
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 -static $< -o $@

$(BUILD)/bench/clones.node: tools/bench/clones.cc
	$(call step,CC) $(CXX) -O2 -shared -fPIC -isystem "$$(node -p 'path.resolve(process.execPath, "../../include/node")')" $< -o $@

# BESIDE=OTHER/nodeprof measures another build in the same run.
bench-forks:
	@tools/setup.sh build test vm
	@$(MAKE) all $(BUILD)/bench/fork_timer $(BUILD)/bench/clones.node
	@tests/vm/run.sh newest node tools/bench/forks.js $(BESIDE) $(BUILD)/nodeprof
