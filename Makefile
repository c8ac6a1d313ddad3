# make            builds build/nodeprof, and installs nothing
# sudo make demo  profiles a small server with a planted problem
# sudo make test  runs the tests
# V=1 shows the commands. The other targets are in mk/.

VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell tools/find-bpftool.sh)
PKG_CONFIG ?= pkg-config
TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
BPF_ARCH := $(if $(filter aarch64%,$(TRIPLET)),arm64,x86)

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(filter -j%,$(MAKEFLAGS))$(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:
.SECONDARY:

ifeq ($(V),1)
step = mkdir -p $(@D);
else
step = @printf '  %-8s %s\n' $(1) $(@:$(BUILD)/%=%); mkdir -p $(@D);
endif

LIBRARIES := libbpf libelf libdw zlib libprotobuf-c libmicrohttpd ncursesw libseccomp libcap
WARNINGS := -Wall -Wextra -Werror -Wno-missing-field-initializers
CFLAGS ?= -O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DNODEPROF_VERSION='"$(VERSION)"' -Isrc -Iinclude \
	-isystem $(BUILD)/generated $(WARNINGS) -Wshadow -Wmissing-prototypes -pthread
LDFLAGS += -Wl,--as-needed,-z,relro,-z,now
LDLIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lm -pthread
BPF_FLAGS := -std=gnu11 -O2 -g -target bpf -mcpu=v3 -ffreestanding -D__TARGET_ARCH_$(BPF_ARCH) \
	-I. -Ibpf -Iinclude -idirafter /usr/include/$(TRIPLET) $(WARNINGS) -Wno-unused-parameter

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SOURCES := $(shell find src -name '*.c' | sort)
# Headers that must exist before any source is compiled, and sources that are made; mk/ adds to both.
GENERATED := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/generated/%.skel.h)
GENERATED_SOURCES :=

.PHONY: all clean check-packages
all: $(BUILD)/nodeprof

include $(filter-out mk/test.mk,$(wildcard mk/*.mk))
OBJECT_NAMES := $(SOURCES:.c=.o) $(GENERATED_SOURCES:.c=.o)
include mk/test.mk

check-packages:
	@CC='$(CC)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' PKG_CONFIG='$(PKG_CONFIG)' tools/check-packages.sh

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c | check-packages
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(call step,SKEL) $(BPFTOOL) gen object $(<:.o=.linked.o) $< && \
		$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf >$@

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	$(call step,CC) $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/nodeprof: $(OBJECT_NAMES:%=$(BUILD)/obj/%)
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
