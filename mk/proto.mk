# The C code for the protocol buffers in src/format/proto.

PROTOC_C ?= protoc-c
PROTO_NAMES := $(basename $(notdir $(wildcard src/format/proto/*.proto)))

GENERATED += $(PROTO_NAMES:%=$(BUILD)/generated/%.pb-c.h)
GENERATED_SOURCES += $(PROTO_NAMES:%=$(BUILD)/generated/%.pb-c.c)

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: src/format/proto/%.proto | check-packages
	$(call step,PROTO) $(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<
