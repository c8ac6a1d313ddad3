# `sudo make bench`, on a machine that does nothing else. BENCH="counted bare-saturated" picks parts.

.PHONY: bench

$(BUILD)/bench/calibrate: tools/bench/calibrate.c $(addprefix $(BUILD)/obj/src/base/,clock.o error.o file.o vec.o)
	$(call step,CC) $(CC) $(SOURCE_FLAGS) -O2 -fno-omit-frame-pointer -fcf-protection=none $^ -lbpf -o $@

bench:
	@tools/setup.sh build bench
	@$(MAKE) all $(BUILD)/bench/calibrate
	@node tools/bench/run.js $(BENCH)
