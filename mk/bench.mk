# `sudo make bench`, on a machine that does nothing else. BENCH="counted bare-saturated" picks parts.

.PHONY: bench bench-hooks bench-programs

$(BUILD)/bench/calibrate: tools/bench/calibrate.c $(addprefix $(BUILD)/obj/src/base/,clock.o error.o file.o vec.o)
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 -fno-omit-frame-pointer -fcf-protection=none $^ -lbpf -o $@

bench-programs:
	@tools/setup.sh build bench
	@$(MAKE) all $(BUILD)/bench/calibrate

bench: bench-programs
	@node tools/bench/run.js $(BENCH)

bench-hooks: bench-programs
	@tools/setup.sh test
	@node tools/bench/hooks.js
