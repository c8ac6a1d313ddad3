# The tools that make the replay tests' recordings; tools/v8-record.sh runs them.

$(BUILD)/tools/v8_record: $(BUILD)/sanitized/tools/v8_record.o $(BUILD)/sanitized/all.a
	$(call step,LINK) $(CC) $(SANITIZE) $^ $(LDLIBS) -o $@

# Without sanitizers, since it takes thousands of censuses.
HEAP_RECORD_OBJECTS := $(addprefix $(BUILD)/obj/,tools/heap_record.o tests/replay/heap_replay.o tests/replay/usage_replay.o tests/replay/recording.o)
HEAP_RECORD_OBJECTS += $(BUILD)/obj/tests/replay/await_replay.o
$(HEAP_RECORD_OBJECTS): CPPFLAGS += -Itests -Ibpf
.SECONDEXPANSION:
$(BUILD)/tools/heap_record: $(HEAP_RECORD_OBJECTS) $$(addprefix $(BUILD)/obj/,$$(filter-out src/cli/main.o,$$(OBJECT_NAMES)))
	$(call step,LINK) $(CC) $^ $(LDLIBS) -o $@
