# make fuzz        runs every tests/fuzz/NAME_fuzz.c for FUZZ_SECONDS, under ASan and UBSan
# make fuzz-brief  runs each a fixed number of times from a fixed seed, as CI does
# FUZZERS="a b" picks some. A finding is saved in build/fuzz/; `build/fuzz/NAME FILE` repeats it.

FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(sort $(wildcard tests/fuzz/*_fuzz.c)))
FUZZ_SECONDS ?= 600
FUZZ_RUNS ?= 3000
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: fuzz fuzz-brief fuzzers
.SECONDEXPANSION:

$(BUILD)/fuzz/obj/%.o: %.c | $(GENERATED)
	$(call step,CC) $(CLANG) $(SOURCE_FLAGS) -w -Itests -Ibpf $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link \
		-MD -MP -c $< -o $@

# Instrumenting all of nodeprof would take longer than CI's fuzzing. So the linker is asked which of
# the unit tests' objects a target needs, and a second make builds only those again.
$(BUILD)/fuzz/%.needs: $(BUILD)/fuzz/obj/tests/fuzz/%_fuzz.o $(BUILD)/sanitized/all.a
	$(call step,NEEDS) $(LD) -r -t -t $^ -o $@.o >$@.trace && \
		sed -n 's|.*$(BUILD)/sanitized/\(.*\.o\))*$$|$(BUILD)/fuzz/obj/\1|p' $@.trace >$@ && \
		rm $@.o $@.trace

$(FUZZERS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(BUILD)/fuzz/obj/tests/fuzz/%_fuzz.o \
		$$(strip $$(file <$(BUILD)/fuzz/$$*.needs))
	$(call step,LINK) $(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(LDLIBS) -lcmocka -o $@

fuzzers: $(FUZZERS:%=$(BUILD)/fuzz/%.needs)
	@$(MAKE) --silent $(FUZZERS:%=$(BUILD)/fuzz/%)

fuzz: fuzzers
	@tools/fuzz.sh $(BUILD)/fuzz --seconds $(FUZZ_SECONDS) $(FUZZERS)

fuzz-brief: fuzzers
	@tools/fuzz.sh $(BUILD)/fuzz --runs $(FUZZ_RUNS) $(FUZZERS)
