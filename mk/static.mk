# make static        build/static/nodeprof, which needs no library
# make static-arm64  the same for arm64, from an x86-64 machine: build/arm64/static/nodeprof
# sudo make check-static  runs it alone in an empty root, here and in each of STATIC_GUESTS

STATIC_GUESTS ?= 6.1
STATIC_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tools/static/*.c))
STATIC_LIBS = $(shell $(PKG_CONFIG) --static --libs $(filter-out libmicrohttpd,$(LIBRARIES))) -liberty -lm -pthread

.PHONY: static static-arm64 check-static
.SECONDEXPANSION:

$(BUILD)/static/libmicrohttpd.a: tools/static/libmicrohttpd.sh | check-packages
	$(call step,LIBRARY) CC='$(CC)' CFLAGS='$(CFLAGS)' $< $@

$(BUILD)/static/nodeprof: $$(addprefix $(BUILD)/obj/,$$(OBJECT_NAMES)) $(STATIC_OBJECTS) $(BUILD)/static/libmicrohttpd.a
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -static-pie -s -Wl,--fatal-warnings $^ $(STATIC_LIBS) -o $@

static:
	@tools/setup.sh build static
	@$(MAKE) $(BUILD)/static/nodeprof

static-arm64:
	@tools/setup.sh build static cross
	@tests/vm/fetch.sh 6.1-arm64
	@$(ARM64_PACKAGES) $(MAKE) $(FOR_ARM64) $(BUILD)/arm64/static/nodeprof

check-static: static $(if $(filter %-arm64,$(STATIC_GUESTS)),static-arm64)
	@tools/setup.sh test $(if $(filter %-arm64,$(STATIC_GUESTS)),vm)
	@NODEPROF=$(abspath $(BUILD))/static/nodeprof node tests/service/static.js
	@for guest in $(STATIC_GUESTS); do \
		case $$guest in *-arm64) build=$(BUILD)/arm64 ;; *) build=$(BUILD) ;; esac; \
		tests/vm/run.sh $$guest env ONLY_NODES=node NODEPROF=$(CURDIR)/$$build/static/nodeprof \
			node tests/service/static.js || exit; \
	done
