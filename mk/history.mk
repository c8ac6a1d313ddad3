# `sudo make bench-history [BEFORE=PATH]`: the size of a week of history, and the cost of reading it.
# BEFORE is a build of 0.1.0 to compare with.

TEST_PROGRAMS += $(BUILD)/fixtures/history_clone

.PHONY: bench-history
.SECONDEXPANSION:

$(BUILD)/fixtures/history_clone: $(BUILD)/obj/tools/bench/history_clone.o \
		$$(addprefix $(BUILD)/obj/,$$(filter-out src/cli/main.o,$$(OBJECT_NAMES)))
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

bench-history:
	@tools/setup.sh build test bench
	@$(MAKE) all $(BUILD)/fixtures/history_clone
	@BEFORE='$(BEFORE)' node tools/bench/history.js
