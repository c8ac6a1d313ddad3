# `dump` names routes with BPF's own search, which also compiles as plain C.

$(BUILD)/obj/src/events/socket/path_router.o: CPPFLAGS += -Ibpf
