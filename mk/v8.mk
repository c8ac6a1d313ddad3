# The tool that makes the replay tests' recordings; tools/v8-record.sh runs it.

$(BUILD)/tools/v8_record: $(BUILD)/sanitized/tools/v8_record.o $(BUILD)/sanitized/all.a
	$(call step,LINK) $(CC) $(SANITIZE) $^ $(LDLIBS) -o $@
