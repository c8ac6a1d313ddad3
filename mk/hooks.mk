# What the tests of uprobes need.

TEST_PROGRAMS += $(BUILD)/fixtures/uprobe_programs

$(BUILD)/fixtures/uprobe_programs: tests/fixtures/uprobe_programs.c
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 $< -lbpf -o $@
