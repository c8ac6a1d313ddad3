# `sudo make bench`, on a machine that does nothing else. BENCH="counted bare-saturated" picks parts.
# BESIDE=path/to/nodeprof measures another build in the same run.

.PHONY: bench bench-hooks bench-programs

$(BUILD)/bench/calibrate: tools/bench/calibrate.c $(addprefix $(BUILD)/obj/src/base/,clock.o error.o file.o vec.o)
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 -fno-omit-frame-pointer -fcf-protection=none $^ -lbpf -o $@

$(BUILD)/bench/%.so: tools/bench/%.c
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 -shared -fPIC $< -o $@

TEST_PROGRAMS += $(BUILD)/bench/link_switch.so

bench-programs:
	@tools/setup.sh build bench
	@$(MAKE) all $(addprefix $(BUILD)/bench/,calibrate call_timer.so link_switch.so)

bench: bench-programs
	@node tools/bench/run.js $(BENCH)

bench-hooks: bench-programs
	@tools/setup.sh test
	@node tools/bench/hooks.js
