# What tests/e2e/released.test.js reads settings and timelines with.

TEST_PROGRAMS += $(BUILD)/fixtures/released_print

$(BUILD)/fixtures/released_print: $(BUILD)/sanitized/tests/released/print.o $(BUILD)/sanitized/all.a
	$(LINK_UNIT_TEST)
