# What the tests of source maps use to ask about every position of a script.

TEST_PROGRAMS += $(BUILD)/fixtures/source_map_lookup

$(BUILD)/fixtures/source_map_lookup: $(BUILD)/sanitized/tests/fixtures/source_map_lookup.o \
		$(BUILD)/sanitized/all.a
	$(LINK_UNIT_TEST)

# Production builds by Next, Nest, Vite and esbuild. Installing them is too slow for `make test`.
.PHONY: check-bundlers
check-bundlers:
	@tools/setup.sh build test bundlers
	@$(MAKE) all
	@node --test-reporter=spec tests/bundlers/bundlers.js
